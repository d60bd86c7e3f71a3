"""Reading values from a driver script and the files that it uses, without running it."""

import ast
import json
import operator
import os
import textwrap
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from cladist.core.errors import InputError
from cladist.tasks.files import MAX_FILE_BYTES, read_text, stays_inside

_MAX_STEPS = 2000
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_FUNCTIONS: dict[object, Callable[..., Any]] = {
    **dict.fromkeys(("Path", "PurePath", "open"), lambda path, *_, **__: PurePosixPath(path)),
    **dict.fromkeys(("str", "fspath", "abspath", "realpath", "normpath"), str),
    "int": int,
    "float": float,
    "len": len,
    "dict": dict,
    "dedent": textwrap.dedent,
    "cleandoc": textwrap.dedent,
    "dirname": os.path.dirname,
    "join": os.path.join,
}
_METHODS: dict[type, tuple[str, ...]] = {
    str: ("strip", "lstrip", "rstrip", "format", "join", "replace"),
    PurePosixPath: ("with_name", "joinpath", "as_posix"),
    dict: ("get",),
}

Scope = Mapping[str, Any]


class Unknown(Exception):
    """Only running the script would tell."""


class Script:
    def __init__(self, root: Path, path: Path) -> None:
        self.root, self.path = root, path
        try:
            self.tree = ast.parse(read_text(root, path))
        except SyntaxError as error:
            raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from None
        self.gaps: list[str] = []
        """The parts of the last text that could not be read. They stand in it in braces."""
        self.files_read: list[Path] = []
        """The files from which the last value came."""
        self._nodes = list(ast.walk(self.tree))
        self._top, self._steps = self, 0

    def given(self, *keys: str) -> list[ast.expr]:
        """Return what the script gives to a keyword, a dict's key or a variable of these names."""
        values = []
        for node in self._nodes:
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
                case ast.Constant(value=str(text)) if "=" in text[:80]:  # one of Hydra's overrides
                    dotted, _, rest = text.partition("=")
                    if "." in dotted and dotted.rpartition(".")[2] in keys:
                        values.append(ast.copy_location(ast.Constant(rest), node))
        return sorted(values, key=lambda value: value.lineno)

    def unpacked(self, *names: str) -> list[Any]:
        """Return what calls of these names are given with ``**``: a dict, or None if unknown."""
        words = (word for call in self.calls(*names) for word in call.keywords)
        return [self.value(word.value) for word in words if word.arg is None]

    def calls(self, *names: str) -> list[ast.Call]:
        return [it for it in self._nodes if isinstance(it, ast.Call) and _name(it.func) in names]

    def first(self, *keys: str) -> str:
        """Return the first text that is given to one of the names."""
        return next(filter(None, map(self.text, self.given(*keys))), "")

    def text(self, node: ast.expr) -> str:
        """Return an expression's text, or nothing if only running the script would tell."""
        value = self.value(node)
        return str(value) if isinstance(value, str | int | float | PurePosixPath) else ""

    def value(self, node: ast.expr) -> Any:
        self._steps, self.gaps, self.files_read = 0, [], []
        with suppress(Unknown, RecursionError):
            return self._value(node, {})
        return None

    def _value(self, node: ast.expr, scope: Scope) -> Any:
        self._top._steps += 1
        if self._top._steps > _MAX_STEPS:
            raise Unknown
        try:
            value = self._work_out(node, scope)
        except (TypeError, ValueError, LookupError, ArithmeticError, AttributeError):
            raise Unknown from None
        if isinstance(value, str) and len(value) > MAX_FILE_BYTES:
            raise Unknown
        return value

    def _work_out(self, node: ast.expr, scope: Scope) -> Any:
        def of(inner: ast.expr) -> Any:
            return self._value(inner, scope)

        match node:
            case ast.Constant(value=value):
                return value
            case ast.Name(id=name):
                return scope[name] if name in scope else self._variable(name, node.lineno, scope)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return tuple(map(of, items))
            case ast.Dict():
                return {key: of(value) for key, value in entries(node).items()}
            case ast.Subscript(value=whole, slice=key):
                return of(whole)[of(key)]
            case ast.JoinedStr(values=parts):
                sides = (self._side(part, scope) for part in parts)
                return "".join(it if isinstance(it, str) else self._gap(it) for it in sides)
            case ast.FormattedValue(value=value, format_spec=spec):
                return format(of(value), of(spec) if spec else "")
            case ast.BinOp():
                return self._operation(node, scope)
            case ast.BoolOp(op=ast.Or(), values=values):
                return next(filter(None, map(of, values)), None)
            case ast.IfExp(test=test, body=body, orelse=other):
                return of(body if of(test) else other)
            case ast.Attribute(value=owner, attr=name):
                return self._attribute(owner, name, scope)
            case ast.Call():
                return self._call(node, scope)
        raise Unknown

    def _side(self, node: ast.expr, scope: Scope) -> Any:
        """Return an expression's value, or the expression itself if that is unknown."""
        with suppress(Unknown):
            return self._value(node, scope)
        return node

    def _gap(self, node: ast.expr) -> str:
        gap = ast.unparse(node.value if isinstance(node, ast.FormattedValue) else node)
        self._top.gaps.append(gap)
        return f"{{{gap}}}"

    def _operation(self, node: ast.BinOp, scope: Scope) -> Any:
        if isinstance(node.op, ast.Add):
            sides = [self._side(side, scope) for side in (node.left, node.right)]
            if any(isinstance(side, str) for side in sides):  # a text can go on without a part
                return "".join(self._gap(it) if isinstance(it, ast.expr) else it for it in sides)
            return sides[0] + sides[1]
        left, right = self._value(node.left, scope), self._value(node.right, scope)
        if isinstance(node.op, ast.Mod) and isinstance(left, str):
            return left % right
        if isinstance(node.op, ast.Mult) and len(f"{left}{right}") > 8:  # it could be vast
            raise Unknown
        return _OPERATORS[type(node.op)](left, right)

    def _variable(self, name: str, line: int, scope: Scope) -> Any:
        if name == "__file__":
            return str(self.path)
        bindings = sorted(
            ((node, source) for node in self._nodes if (source := _bound(node, name))),
            key=lambda binding: binding[1].lineno,
        )
        if not bindings:
            raise Unknown
        # The last one before its use, or else, as for a function's global, the last of all.
        earlier = [it for it in bindings if (it[1].end_lineno or 0) < line]
        node, source = (earlier or bindings)[-1]
        if isinstance(node, ast.Import | ast.ImportFrom) and isinstance(source, ast.alias):
            return self._imported(node, source)
        if isinstance(source, ast.FunctionDef):
            return self, source
        assert isinstance(source, ast.expr)
        if isinstance(node, ast.AugAssign):
            old = ast.copy_location(ast.Name(name), node)
            source = ast.BinOp(old, node.op, source)
        return self._value(source, scope)

    def _imported(self, node: ast.Import | ast.ImportFrom, alias: ast.alias) -> Any:
        if isinstance(node, ast.Import):
            return self._module(alias.name)
        with suppress(Unknown):
            return self._module(f"{node.module or ''}.{alias.name}")
        return self._module(node.module or "")._variable(alias.name, MAX_FILE_BYTES, {})

    def _module(self, dotted: str) -> "Script":
        stem = dotted.strip(".").replace(".", "/")
        path = self.file(f"{stem}.py") or self.file(f"{stem}/__init__.py")
        if path is None:
            raise Unknown
        module = Script(self.root, path)
        module._top = self._top
        return module

    def _attribute(self, owner: ast.expr, name: str, scope: Scope) -> Any:
        if _name(owner) in ("args", "options", "opts"):
            for call in self.calls("add_argument"):
                flags = {
                    str(getattr(it, "value", "")).lstrip("-").replace("-", "_") for it in call.args
                }
                for word in call.keywords:
                    if name in flags and word.arg == "default":
                        return self._value(word.value, scope)
        whole = self._value(owner, scope)
        if isinstance(whole, Script):
            return whole._variable(name, MAX_FILE_BYTES, {})
        if isinstance(whole, PurePosixPath) and name in ("parent", "parents", "name", "stem"):
            return getattr(whole, name)
        raise Unknown

    def _call(self, node: ast.Call, scope: Scope) -> Any:
        name, dotted = _name(node.func), ast.unparse(node.func)
        args = [self._value(it, scope) for it in node.args]
        named = {it.arg or "": self._side(it.value, scope) for it in node.keywords}
        named = {k: self._gap(it) if isinstance(it, ast.expr) else it for k, it in named.items()}
        if dotted.endswith(("environ.get", "getenv")):
            if args[0] in os.environ:  # it may be a secret
                raise Unknown
            return args[1]
        if dotted == "json.load" and (path := self.file(str(args[0]))):
            return json.loads(read_text(self.root, path))
        if dotted == "json.loads":
            return json.loads(args[0])
        if name in _FUNCTIONS and (name != "join" or "path." in dotted):
            return _FUNCTIONS[name](*args, **named)
        if isinstance(node.func, ast.Attribute):
            owner = self._value(node.func.value, scope)
            if name in _METHODS.get(type(owner), ()):
                return getattr(owner, node.func.attr)(*args, **named)
            if isinstance(owner, PurePosixPath):
                if name in ("resolve", "absolute", "expanduser"):
                    return owner
                if name in ("read", "read_text") and (path := self.file(str(owner))):
                    self._top.files_read.append(path)
                    return read_text(self.root, path)
        home, function = self._value(node.func, scope)
        return home._returned(function, args, named)

    def _returned(self, function: ast.FunctionDef, args: list[Any], named: Scope) -> Any:
        returns = [it.value for it in ast.walk(function) if isinstance(it, ast.Return)]
        if len(returns) != 1 or returns[0] is None:
            raise Unknown
        names = (parameter.arg for parameter in function.args.args)
        return self._value(returns[0], {**dict(zip(names, args, strict=False)), **named})

    def file(self, written: str) -> Path | None:
        return named_file(self.root, written, self.path.parent)


def named_file(root: Path, written: str, *homes: Path) -> Path | None:
    """Find a task's file by a path that was written from wherever its tool was started."""
    parts = PurePosixPath(written.replace("\\", "/")).parts
    if len(parts) > 1:  # another folder's file must not be taken for its namesake here
        there = (top / written for top in (*homes, root, *root.parents[:3]))
        if (exact := next(filter(os.path.isfile, there), None)) and not stays_inside(root, exact):
            return None
    places = (
        home.joinpath(*parts[start:]) for start in range(len(parts)) for home in (*homes, root)
    )
    for place in map(Path, map(os.path.normpath, places)):
        if os.path.isfile(place) and place.is_relative_to(root) and stays_inside(root, place):  # noqa: PTH113
            return place
    return None


def entries(node: ast.Dict) -> dict[str, ast.expr]:
    """Return the entries of a dict display whose keys are written out."""
    pairs = zip(node.keys, node.values, strict=True)
    return {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}


def _bound(node: ast.AST, name: str) -> ast.expr | ast.alias | ast.FunctionDef | None:
    """Return what a statement gives to a name, if it gives it anything."""
    match node:
        case (
            ast.Assign(targets=[ast.Name(id=target)], value=value)
            | ast.AnnAssign(target=ast.Name(id=target), value=ast.expr() as value)
            | ast.AugAssign(target=ast.Name(id=target), value=value)
            | ast.withitem(optional_vars=ast.Name(id=target), context_expr=value)
        ) if target == name:
            return value
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return next((it for it in aliases if (it.asname or it.name) == name), None)
        case ast.FunctionDef() if node.name == name:
            return node
        case ast.arguments(args=parameters, defaults=defaults):
            pairs = zip(reversed(parameters), reversed(defaults), strict=False)
            return next((value for parameter, value in pairs if parameter.arg == name), None)
    return None


def _name(node: ast.expr) -> object:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Subscript(slice=ast.Constant(value=key)):
            return key
    return None
