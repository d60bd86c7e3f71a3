"""Writing a live function out as a module that runs without the process it came from."""

import ast
import builtins
import inspect
import io
import pickle
import re
import sys
import sysconfig
import textwrap
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from cladist.core.errors import InputError
from cladist.tasks.excerpt import used_names
from cladist.tasks.files import read_files
from cladist.tasks.needs import with_needs
from cladist.tasks.notebook import cell_source

# Annotations then need nothing carried.
_FUTURE = "from __future__ import annotations"
_UNPICKLE = """def _unpickle(data):
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name):
            return globals()[name]

    return Unpickler(io.BytesIO(data)).load()"""
_MAX_VALUE_CHARS = 200_000


class Carrier:
    """Collects the imports, values and helpers that a function uses."""

    def __init__(self, function: FunctionType | type) -> None:
        self.name = function.__name__.replace("<lambda>", "scorer")
        self.modules: dict[str, Path] = {}
        """The user's own modules that it imports, by the path that they need beside it."""
        self._home = function.__module__
        self._imports: set[str] = set()
        self._statements: list[str] = []
        self._carried: dict[str, object] = {self.name: function}
        self.main = self._definition(self.name, function)

    def module(self, main: str) -> str:
        """Return the module's text, which ends with ``main``."""
        imports = "\n".join([_FUTURE, "", *sorted(self._imports)]).strip()
        return "\n\n\n".join([imports, *self._statements, main]) + "\n"

    def _definition(self, name: str, value: FunctionType | type) -> str:
        source = _source(name, value)
        scope = vars(sys.modules[value.__module__]) if isinstance(value, type) else _scope(value)
        for used in sorted(used_names(f"{_FUTURE}\n{source}")):
            if used in scope and not (used.startswith("__") or _is_builtin(used, scope[used])):
                self._carry(used, scope[used], name)
                if isinstance(scope[used], ModuleType) and scope[used].__name__ == used:
                    self._import_submodules(used, source)
            elif not (hasattr(builtins, used) or used in self._carried or used.startswith("__")):
                raise InputError(f"{name} uses {used}, which is not defined. Define it globally.")
        return source

    def _carry(self, name: str, value: Any, user: str) -> None:
        plain = inspect.unwrap(value) if inspect.isroutine(value) else value
        if name in self._carried:
            if self._carried[name] is not plain:
                raise InputError(
                    f"{name} means two things in the code that {user} uses. Rename one."
                )
            return
        self._carried[name] = plain
        if isinstance(value, ModuleType):
            self._import(name, value)
        elif isinstance(plain, FunctionType | type) and plain.__module__ in (
            self._home,
            "__main__",
        ):
            self._statements.append(self._definition(name, plain))
            if plain.__name__ not in (name, "<lambda>"):
                self._statements.append(f"{name} = {plain.__name__}")
        elif module := _module_with(value):
            alias = "" if value.__name__ == name else f" as {name}"
            self._imports.add(f"from {module.__name__} import {value.__name__}{alias}")
            self._take_along(module)
        else:
            self._statements.append(f"{name} = {self._expression(name, value, user)}")

    def _import(self, name: str, module: ModuleType) -> None:
        alias = "" if module.__name__ == name else f" as {name}"
        self._imports.add(f"import {module.__name__}{alias}")
        self._take_along(module)

    def _import_submodules(self, package: str, source: str) -> None:
        for dotted in re.findall(rf"(?<![\w.]){package}(?:\.\w+)+", source):
            while "." in dotted and dotted not in sys.modules:
                dotted = dotted.rpartition(".")[0]
            if "." in dotted:
                self._imports.add(f"import {dotted}")
                self._take_along(sys.modules[dotted])

    def _take_along(self, module: ModuleType) -> None:
        """Note the files of a module that is the user's own, since no install provides them."""
        path = Path(getattr(module, "__file__", None) or "")
        installed = (
            {"site-packages", "dist-packages"} & set(path.parts)
            or path.is_relative_to(sysconfig.get_path("stdlib"))
            or module.__name__.partition(".")[0] == "cladist"
        )
        if path.suffix == ".py" and not installed:
            root = path.parents[module.__name__.count(".") + (path.name == "__init__.py")]
            files = read_files(root, [path.relative_to(root).as_posix()])
            self.modules |= {name: root / name for name in with_needs(root, files, root)}

    def _expression(self, name: str, value: Any, user: str) -> str:
        """Return the value as code that a model can read if it has such a form, else a pickle."""
        cure = f"Build it inside {user}, or in a function that {user} calls."
        text = _literal(value)
        is_array = f"{type(value).__module__}.{type(value).__name__}" == "numpy.ndarray"
        if (
            is_array
            and value.size
            and (items := _literal(value.tolist()))
            and not value.dtype.names
        ):
            self._imports.add("import numpy")
            text = f"numpy.array({items}, dtype={str(value.dtype)!r})"
        if text is None:
            pickler = _Pickler(data := io.BytesIO(), (self._home, "__main__"))
            try:
                pickler.dump(value)
            except (pickle.PicklingError, TypeError, AttributeError):
                raise InputError(
                    f"{user} uses {name}, a {type(value).__name__} that cannot be carried to "
                    f"another process. {cure}"
                ) from None
            for needed in pickler.needed:
                self._carry(needed.__name__, needed, user)
            self._imports.add("import pickle")
            if pickler.needed and _UNPICKLE not in self._statements:
                self._imports.add("import io")
                self._statements.append(_UNPICKLE)
            load = "_unpickle" if pickler.needed else "pickle.loads"
            text = f"{load}({data.getvalue()!r})  # {value!r:.60}".splitlines()[0]
        if len(text) > _MAX_VALUE_CHARS:
            raise InputError(f"{user} uses {name}, which is too large to write as code. {cure}")
        return text


def _is_builtin(name: str, value: object) -> bool:
    """IPython puts its own wrapper of ``open`` among a notebook's names."""
    builtin = getattr(builtins, name, None)
    return builtin is not None and inspect.isroutine(value) and inspect.unwrap(value) is builtin


class _Pickler(pickle.Pickler):
    """Notes the user's own classes and functions that a value needs."""

    def __init__(self, file: io.BytesIO, homes: Collection[str]) -> None:
        super().__init__(file)
        self._homes = homes
        self.needed: list[FunctionType | type] = []

    def persistent_id(self, value: object) -> str | None:
        if isinstance(value, FunctionType | type) and value.__module__ in self._homes:
            if not value.__qualname__.isidentifier():
                raise pickle.PicklingError(value.__qualname__)
            self.needed.append(value)
            return value.__name__
        return None


def _literal(value: object) -> str | None:
    with suppress(ValueError, SyntaxError, TypeError, RecursionError):
        copy = ast.literal_eval(repr(value))
        if type(copy) is type(value) and copy == value:
            return repr(value)
    return None


def _scope(function: FunctionType) -> dict[str, Any]:
    """Return the names that a function sees. Those of a closure are carried by value."""
    scope = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            scope[name] = cell.cell_contents
    return scope


def _module_with(value: Any) -> ModuleType | None:
    """Return the module from which a function or class can be imported by its own name."""
    home = getattr(value, "__module__", None) or type(getattr(value, "__self__", value)).__module__
    parts = str(home).split(".")
    for end in range(1, len(parts) + 1):  # the shortest path is the public one
        module = sys.modules.get(".".join(parts[:end]))
        if callable(value) and getattr(module, getattr(value, "__name__", ""), None) is value:
            return module
    return None


def _source(name: str, value: FunctionType | type) -> str:
    try:
        if isinstance(value, FunctionType) and value.__name__ == "<lambda>":
            return f"{name} = {_lambda_source(name, value)}"
        source = inspect.getsource(value).rstrip()
    except (OSError, TypeError):
        source = cell_source(value) or ""
        if not source:
            raise InputError(
                f"The source of {name} cannot be found. Define it in a file or a notebook's cell."
            ) from None
        if value.__name__ == "<lambda>":
            return f"{name} = {source}"
    if not source[0].isspace():
        return source
    [node] = ast.parse(f"if True:\n{source}").body[0].body  # type: ignore[attr-defined]
    shared = [n for inner in ast.walk(node) if isinstance(inner, ast.Nonlocal) for n in inner.names]
    if changed := set(shared) & set(
        value.__code__.co_freevars if isinstance(value, FunctionType) else ()
    ):
        raise InputError(
            f"{name} is a closure that changes {min(changed)}, which another process cannot do. "
            "Define it at the top level, with that state in its arguments."
        )
    with suppress(SyntaxError):
        if ast.dump(ast.parse(flat := textwrap.dedent(source)).body[0]) == ast.dump(node):
            return flat
    return ast.unparse(node)  # comments are lost, but strings of several lines stay exact


def _lambda_source(name: str, function: FunctionType) -> str:
    source = "".join(inspect.findsource(function)[0])
    found = [
        node
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Lambda) and node.lineno == function.__code__.co_firstlineno
    ]
    if len(found) != 1:
        raise InputError(f"{name} is one of several lambdas on a line. Define it with def.")
    return ast.unparse(found[0])
