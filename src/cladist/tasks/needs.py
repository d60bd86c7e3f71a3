"""The files beside a program that it imports, and so has to take along."""

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cladist.tasks.files import check_size, read_exact, relative, stays_inside

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)
_RUST_MODULE = re.compile(r"^[ \t]*(?:pub(?:\(\w+\))? +)?mod +(\w+) *;", re.MULTILINE)


def with_needs(root: Path, files: dict[str, str], evaluator: Path) -> dict[str, str]:
    """Add the Python modules, C headers and Rust modules of the folder that the files name."""
    files = dict(files)
    pending = list(files)
    for name in pending:
        for wanted in _wanted(root, root / name, files[name].removeprefix("\ufeff")):
            path = Path(os.path.normpath(wanted))
            if path == evaluator or not (path.is_file() and stays_inside(root, path)):
                continue
            if path.is_relative_to(root) and (found := relative(root, path)) not in files:
                files[found] = read_exact(root, found)
                check_size(files)
                pending.append(found)
    return files


def _wanted(root: Path, path: Path, text: str) -> Iterator[Path]:
    if path.suffix.lower() == ".py":
        yield from (folder / "__init__.py" for folder in path.parents if root in folder.parents)
        for base, parts in _imports(root, path, text):
            for end in range(1, len(parts) + 1):
                yield base.joinpath(*parts[: end - 1], f"{parts[end - 1]}.py")
                yield base.joinpath(*parts[:end], "__init__.py")
    elif path.suffix.lower() == ".rs":
        for module in _RUST_MODULE.findall(text):
            for base in (path.parent, path.with_suffix("")):
                yield from (base / f"{module}.rs", base / module / "mod.rs")
    else:
        for header in _INCLUDE.findall(text):
            yield from (path.parent / header, root / header)


def _imports(root: Path, path: Path, text: str) -> Iterator[tuple[Path, list[str]]]:
    """Yield each imported dotted name, with a folder in which it may start."""
    with suppress(SyntaxError, RecursionError, MemoryError):  # the validation gate reports it
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                level = getattr(node, "level", 0)
                module = getattr(node, "module", None)
                for base in [path.joinpath(*[".."] * level)] if level else [path.parent, root]:
                    for alias in node.names:
                        yield base, (f"{module}.{alias.name}" if module else alias.name).split(".")
