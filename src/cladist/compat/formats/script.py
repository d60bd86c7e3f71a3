"""Reading values from a driver script without running it."""

import ast
import textwrap
from pathlib import Path

from cladist.core.errors import InputError
from cladist.tasks.files import read_text

_MAX_STEPS = 2000


class Script:
    def __init__(self, root: Path, path: Path) -> None:
        self.path = path
        try:
            self.tree = ast.parse(read_text(root, path))
        except SyntaxError as error:
            raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from None
        self._steps = 0

    def given(self, *keys: str) -> list[ast.expr]:
        """Return what the script gives to a keyword, a dict's key or a variable of these names."""
        values = []
        for node in ast.walk(self.tree):
            match node:
                case ast.keyword(arg=name, value=value) if name in keys:
                    values.append(value)
                case ast.Dict():
                    values += [value for key, value in entries(node).items() if key in keys]
                case (
                    ast.Assign(targets=[target], value=value)
                    | ast.AnnAssign(target=target, value=ast.expr() as value)
                ) if _name(target) in keys:
                    values.append(value)
        return sorted(values, key=lambda value: value.lineno)

    def first(self, *keys: str) -> str:
        """Return the first text that is given to one of the names."""
        return next(filter(None, map(self.text, self.given(*keys))), "")

    def text(self, node: ast.expr) -> str:
        """Return an expression's text, less the parts that only running the script would tell."""
        self._steps = 0
        return self._text(node, frozenset())

    def _text(self, node: ast.expr, seen: frozenset[str]) -> str:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            return ""
        match node:
            case ast.Constant(value=str() | int() | float() as value):
                return str(value)
            case ast.Name(id=name) if name not in seen:
                return next(
                    filter(None, (self._text(v, seen | {name}) for v in self.given(name))), ""
                )
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return self._text(left, seen) + self._text(right, seen)
            case ast.JoinedStr(values=parts):
                return "".join(self._text(part, seen) for part in parts)
            case ast.Call(func=function, args=[value]) if _name(function) in ("dedent", "cleandoc"):
                return textwrap.dedent(self._text(value, seen))
            case (
                ast.FormattedValue(value=value)
                | ast.Call(func=ast.Attribute(value=value, attr="strip" | "lstrip" | "format"))
            ):
                return self._text(value, seen)
        return ""


def entries(node: ast.Dict) -> dict[str, ast.expr]:
    """Return the entries of a dict display whose keys are written out."""
    pairs = zip(node.keys, node.values, strict=True)
    return {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}


def _name(node: ast.expr) -> object:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Subscript(slice=ast.Constant(value=key)):
            return key
    return None
