"""Loading modules: what is kept warm, and what must come from the candidate."""

from __future__ import annotations

import ast
import importlib.util
import os
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

_DEFERRED = {"numpy": "numpy.random", "runpy": "pkgutil"}
"""What these modules import only when they are used."""


def load(file: Path) -> ModuleType:
    """Run a file as a module, under a name by which its functions can be pickled."""
    name = file.stem
    while name in sys.modules and getattr(sys.modules[name], "__file__", None) != str(file):
        name += "_"
    spec = importlib.util.spec_from_file_location(
        name, file, loader=SourceFileLoader(name, str(file))
    )
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        exec(compile(file.read_bytes(), str(file), "exec", dont_inherit=True), vars(module))
    except BaseException:
        sys.modules.pop(name, None)
        raise
    return module


def load_main(main: Path, folder: Path, *, again: bool = False) -> ModuleType:
    """Return a program's file as a module, in its package if it has one."""
    name = ".".join(main.relative_to(folder).with_suffix("").parts)
    if main.parent != folder and (main.parent / "__init__.py").exists():
        return importlib.import_module(name)
    loaded = getattr(sys.modules.get(name), "__file__", None) == str(main)
    return sys.modules[name] if loaded and not again else load(main)


def spare_from_bytecode(root: Path) -> None:
    """Write no ``__pycache__`` into the task's folder, but still cache installed packages."""
    write = SourceFileLoader.set_data

    def set_data(self: SourceFileLoader, path: str, *args: Any, **kwargs: Any) -> None:
        if not _is_the_tasks(path, root):
            write(self, path, *args, **kwargs)

    SourceFileLoader.set_data = set_data  # type: ignore[method-assign]


def _is_the_tasks(file: str, root: Path) -> bool:
    return file.startswith(f"{root}/") and "/site-packages/" not in file[len(str(root)) :]


def module_names(files: Collection[str]) -> dict[str, str]:
    """Return the path of each Python file, by the name that imports it."""
    paths = [PurePosixPath(file) for file in files if file.endswith(".py")]
    names = {".".join(path.with_suffix("").parts): str(path) for path in paths}
    return {name.removesuffix(".__init__"): path for name, path in names.items()}


def warm_up(files: Mapping[str, str]) -> None:
    """Import the installed modules that these files use, so that no candidate pays for it."""
    own = {part for name in module_names(files) for part in name.split(".")}
    wanted = [name for path in module_names(files).values() for name in _imported(files[path])]
    for name in dict.fromkeys(wanted):
        if name.partition(".")[0] not in own:
            with suppress(Exception):  # the candidate will meet the same error, and report it
                if _is_installed(name):
                    importlib.import_module(name)
    for module, deferred in _DEFERRED.items():
        if module in sys.modules:
            importlib.import_module(deferred)


def _is_installed(name: str) -> bool:
    spec = importlib.util.find_spec(name.partition(".")[0])
    task = os.environ.get("CLADIST_TASK")
    return spec is not None and not (task and _is_the_tasks(spec.origin or f"{task}/", Path(task)))


def _imported(source: str) -> Iterator[str]:
    try:
        nodes: list[Any] = list(ast.walk(ast.parse(source.encode())))
    except (SyntaxError, ValueError):
        return
    # A program that sets a variable may be configuring the libraries that it imports after that.
    settings = [node.lineno for node in nodes if getattr(node, "attr", None) == "environ"]
    packages = {}
    for node in nodes:
        if settings and getattr(node, "lineno", 0) > min(settings):
            continue
        if isinstance(node, ast.Import):
            packages.update({alias.asname or alias.name: alias.name for alias in node.names})
            yield from (alias.name for alias in node.names)
        elif (
            isinstance(node, ast.Attribute) and (name := getattr(node.value, "id", "")) in packages
        ):
            yield f"{packages[name]}.{node.attr}"  # such as np.fft, which loads on first use
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def reseed() -> None:
    """Give NumPy fresh random state, unless it was seeded on purpose. ``random`` does it itself."""
    if module := sys.modules.get("numpy.random"):
        generator = module.mtrand._rand._bit_generator
        if generator._seed_seq is not None:
            module.seed(int.from_bytes(os.urandom(4), "little"))


def loaded_from(root: Path) -> dict[str, str]:
    """Return the file of each loaded module that belongs to the task."""
    files = {
        name: getattr(m, "__dict__", {}).get("__file__") for name, m in sys.modules.copy().items()
    }
    return {
        name: file
        for name, file in files.items()
        if isinstance(file, str) and _is_the_tasks(file, root)
    }


class Shadow:
    """Finds the candidate's modules ahead of the task's copies, whatever ``sys.path`` becomes."""

    def __init__(self, folder: Path, files: Collection[str], root: Path) -> None:
        self._folder, self._root = folder, root
        self._names = {PurePosixPath(path).name for path in files}
        self._files = set(files)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not {f"{name.rpartition('.')[2]}.py", "__init__.py"} & self._names:
            return None
        found = importlib.machinery.PathFinder.find_spec(name, path)
        relative = str(found and found.origin).removeprefix(f"{self._root}/")
        if relative not in self._files:
            return None
        return importlib.util.spec_from_file_location(name, self._folder / relative)
