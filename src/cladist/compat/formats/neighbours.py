"""The files beside a task's folder that its code names, such as a checkout's shared modules."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from cladist.core.errors import InputError
from cladist.tasks.files import read_text, stays_inside

_LOOKS_UP = re.compile(r"""["'/]\.\.["'/]|\.parents\b|\.parent\.parent|dirname\((?!__file__\))""")
_PLAIN = re.compile(r"\w[\w.-]{0,99}(/\w[\w.-]{0,99}){0,9}")
_CREDENTIAL = re.compile(
    r"secret|credential|passw|token|(?<![a-z])(api)?keys?(?![a-z])|\.(pem|env)$", re.I
)
_LEVELS = 3


def neighbours(root: Path, scripts: Iterable[Path]) -> list[str]:
    """Return what scripts that look above their folder name there. Keys and hidden files aside."""
    home = Path.home().resolve()
    tops = [it for it in islice(root.parents, _LEVELS) if not home.is_relative_to(it)]
    found: list[Path] = []
    for name in dict.fromkeys(name for script in scripts for name in _names(root, script)):
        if _PLAIN.fullmatch(name) and not (
            _CREDENTIAL.search(name) or os.path.lexists(root / name)
        ):
            there = (top / name for top in tops if len(top.parts) > 2 and (top / name).exists())
            path = next(there, None)
            if path and not root.is_relative_to(path) and stays_inside(path.parent, path):
                found.append(path)
    return [str(path) for path in found if not path.is_relative_to(root)]


def _names(root: Path, script: Path) -> Iterator[str]:
    with suppress(InputError, SyntaxError, RecursionError):
        if script.suffix != ".py" or not _LOOKS_UP.search(text := read_text(root, script)):
            return
        nodes = list(ast.walk(ast.parse(text)))
        inner = {node.left for node in nodes if isinstance(node, ast.BinOp)}
        for node in nodes:
            if "sys.path" in text and isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    top = (getattr(node, "module", None) or alias.name).partition(".")[0]
                    yield from () if (root / f"{top}.py").exists() else (top, f"{top}.py")
            elif node not in inner and (parts := _path_parts(node)):
                yield re.sub(r"^(\.\./)+", "", "/".join(parts))


def _path_parts(node: ast.AST) -> list[str]:
    """Return the written parts of ``join(x, "a", "b")``, ``x / "a" / "b"`` or ``"../a/b"``."""
    match node:
        case ast.Call(func=ast.Attribute(attr="join" | "joinpath"), args=args):
            return [
                it.value
                for it in args
                if isinstance(it, ast.Constant) and isinstance(it.value, str)
            ]
        case ast.BinOp(left=left, op=ast.Div(), right=ast.Constant(value=str(name))):
            return [*_path_parts(left), name]
        case ast.Constant(value=str(text)) if text.startswith("../"):
            return [text]
    return []
