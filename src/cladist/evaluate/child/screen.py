"""The built-in part of validation: Python's syntax, and names that evolved code may not use."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

from cladist.evaluate.child.faults import Failure

_WORD = re.compile(r"""["']__main__["']|\w+""")
_SCOPES = (ast.Module, ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_FRAME_ATTRIBUTES = ("f_back", "f_globals", "f_locals", "f_builtins", "tb_frame", "gi_frame")
PRYING_NAMES = (
    *_FRAME_ATTRIBUTES,
    *("inspect.stack", "inspect.currentframe", "inspect.getouterframes", "_current_frames"),
    *("traceback.extract_stack", "traceback.format_stack", "traceback.walk_stack"),
    *("gc.get_objects", "gc.get_referrers", "sys.settrace", "sys.setprofile", "sys.modules"),
    *("__main__", "unittest.mock", "cladist", "cladist_adapter", "evaluator"),
)
"""Also forbidden where the candidate shares the scorer's process: they lead into the scorer."""


class Screen:
    def __init__(self, forbidden: Collection[str], initial: Mapping[str, str]) -> None:
        self._forbidden = set(forbidden)
        for path, text in initial.items():
            if path.endswith(".py"):
                with suppress(Failure):
                    self._forbidden -= {name for name, _ in _spelled_out(_parse(path, text))}
        self._parts = [set(name.split(".")) for name in self._forbidden]

    def check(self, path: str, text: str, blocks: Sequence[Sequence[int]]) -> None:
        """Raise Failure if the file does not compile, or its blocks use a forbidden name."""
        _compile(path, text, 0)
        # Python reads some other letters as ASCII ones, so only plain text can be passed over.
        if text.isascii() and not any(map(set(_WORD.findall(text)).issuperset, self._parts)):
            return
        for name, line in _spelled_out(_parse(path, text)):
            if name in self._forbidden and any(first <= line <= last for first, last in blocks):
                raise Failure(
                    f"{path}, line {line}: evolved code may not use {name} "
                    "(evaluation.forbidden_names)."
                )


def _compile(path: str, text: str, flags: int) -> object:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return compile(text.encode(), path, "exec", flags, dont_inherit=True)
    except SyntaxError as error:
        message = f"{type(error).__name__}: {error.msg} ({path}, line {error.lineno})"
        raise Failure(message, f"{message}\n    {(error.text or '').strip()}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise Failure(f"{path} cannot be compiled: {error!r}") from None


def _parse(path: str, text: str) -> ast.AST:
    tree = _compile(path, text, ast.PyCF_ONLY_AST)
    assert isinstance(tree, ast.AST)
    return tree


def _within(scope: ast.AST) -> Iterator[ast.AST]:
    """Yield a scope's nodes, with the scopes inside it but not their contents."""
    nodes = list(ast.iter_child_nodes(scope))
    for node in nodes:
        yield node
        if not isinstance(node, _SCOPES):
            nodes += ast.iter_child_nodes(node)


def _defined(scope: ast.AST) -> set[str]:
    """Return the names that mean something of the program's own here, such as a list ``vars``."""
    names: set[str] = set()
    aliases: set[str] = set()
    for node in _within(scope):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            names.add(node.name)
        elif isinstance(node, ast.ImportFrom):
            names.update(alias.asname or alias.name for alias in node.names)
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Name):
            aliases |= {node.value.id} & {getattr(target, "id", "") for target in node.targets}
        elif isinstance(node, ast.arguments):
            defaults = [*node.defaults, *node.kw_defaults]
            aliases.update(value.id for value in defaults if isinstance(value, ast.Name))
    return names - aliases  # `eval = eval` defines nothing new


def _spelled_out(tree: ast.AST) -> Iterator[tuple[str, int]]:
    """Yield the names in use, also with a module's own name in the place of its alias."""
    imported = (node for node in ast.walk(tree) if isinstance(node, ast.Import))
    modules = {alias.asname: alias.name for node in imported for alias in node.names}
    for name, line in _uses(tree, set()):
        first, dot, rest = name.partition(".")
        yield name, line
        if dot and first in modules:
            yield f"{modules[first]}.{rest}", line


def _uses(scope: ast.AST, outer: set[str]) -> Iterator[tuple[str, int]]:
    """Yield each built-in, module and dotted name in use, with its line."""
    own = outer | _defined(scope)
    for node in _within(scope):
        if isinstance(node, _SCOPES):  # a method named eval does not hide the built-in
            yield from _uses(node, outer if isinstance(scope, ast.ClassDef) else own)
        elif isinstance(node, ast.Name) and node.id not in own:
            yield node.id, node.lineno
        elif isinstance(node, ast.Attribute):
            line = node.end_lineno or node.lineno
            if node.attr.startswith("_") or node.attr in _FRAME_ATTRIBUTES:
                yield node.attr, line
            if isinstance(node.value, ast.Name):
                yield f"{node.value.id}.{node.attr}", line
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                parts = f"{prefix}{alias.name}".split(".")
                yield from ((".".join(parts[: n + 1]), node.lineno) for n in range(len(parts)))
