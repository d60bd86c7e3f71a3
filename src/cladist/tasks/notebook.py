"""The source of what a notebook's cells defined, where ``inspect`` cannot find it."""

import ast
import linecache
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType


def cell_source(value: FunctionType | type) -> str | None:
    """Return the latest definition that is this function's or this class's."""
    for text, tree in _cells():
        for node in reversed(list(ast.walk(tree))):
            if isinstance(node, ast.Lambda) and value.__name__ == "<lambda>":
                source = ast.unparse(node)
            elif isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == value.__name__:
                first = min(it.lineno for it in (node, *node.decorator_list))
                source = "\n".join(text.split("\n")[first - 1 : node.end_lineno])
            else:
                continue
            if _defines(node, value):
                return source
    return None


def _cells() -> Iterator[tuple[str, ast.Module]]:
    """Yield each cell that has run, and the body of each cell magic, the latest first."""
    history = getattr(sys.modules["__main__"], "In", None)
    cached = ("".join(it[2]) for it in linecache.cache.values() if len(it) == 4 and not it[1])
    pending = [*cached, *(history if isinstance(history, list) else ())]
    while pending:
        with suppress(SyntaxError, ValueError, TypeError):
            tree = ast.parse(text := pending.pop())
            yield text, tree
            for node in ast.walk(tree):
                match node:
                    case ast.Call(
                        func=ast.Attribute(attr="run_cell_magic" | "run_line_magic"),
                        args=[*_, ast.Constant(value=str(body))],
                    ):
                        pending.append(_without_magics(textwrap.dedent(body)))


def _without_magics(body: str) -> str:
    module = sys.modules.get("IPython")
    shell = module and module.get_ipython()
    return str(shell.transform_cell(body)) if shell else body


def _defines(node: ast.stmt | ast.expr, value: FunctionType | type) -> bool:
    """Compare names and constants, since a later cell may have used the same name."""
    wrapped = ast.Expr(node) if isinstance(node, ast.expr) else node
    compiled = set(map(_outline, _codes(compile(ast.unparse(wrapped), "", "exec"))))
    members = vars(value).values() if isinstance(value, type) else [value]
    functions = [it for it in members if isinstance(it, FunctionType)]
    # A decorator, such as dataclass, adds functions of its own.
    own = {it.name for it in ast.walk(node) if isinstance(it, ast.FunctionDef)}
    written = [it for it in functions if it is value or it.__code__.co_name in own]
    return all(_outline(it.__code__) in compiled for it in written)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _outline(code: CodeType) -> tuple[object, ...]:
    constants = [_outline(it) if isinstance(it, CodeType) else repr(it) for it in code.co_consts]
    return code.co_name, frozenset((*code.co_names, *code.co_freevars)), frozenset(constants)
