"""From ``--evolve`` to a marked program. The user's files stay as they are."""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from cladist.core.errors import InputError
from cladist.source.blocks import has_marker
from cladist.source.editable import is_frozen, is_test
from cladist.source.marking import mark_spans, mark_whole
from cladist.tasks.files import expand, inside, read_files, relative, walk
from cladist.tasks.repository.spans import spans_of

Targets = dict[str, list[str]]
"""The functions that evolve, by path. A file that evolves whole has none."""

_FUNCTION = re.compile(r"(.+?)::?((?:\w+(?:\.|::))*\w+)")


def find_targets(root: Path, given: Sequence[str], frozen: Collection[str]) -> Targets:
    """Resolve each ``PATH[:FUNCTION]``. ``frozen`` are the scripts that the commands name."""
    targets: Targets = {}
    whole = set()
    for entry in given:
        found = None if os.path.lexists(root / entry) else _FUNCTION.fullmatch(entry)
        name, function = found.groups() if found else (entry, None)
        path = _locate(root, name)
        try:
            matches = expand(root, [relative(root, path)], "--evolve")
        except InputError as error:
            if path.exists():
                raise
            raise InputError(f"{error} {_advice(root, name, function)}") from None
        paths = [_real(root, root / each) for each in matches]
        if not path.is_file():
            if function:
                raise InputError(f"--evolve {entry} names a function, so {name} must be one file.")
            paths = [each for each in paths if _is_source(root, each, frozen)]
        for each in paths:
            if is_test(each) or (each in frozen and not function):
                raise InputError(
                    f"{each} is part of the tests or the benchmark, which are frozen. "
                    "Give --evolve the code that they run, as PATH or PATH:FUNCTION."
                )
            targets.setdefault(each, []).extend([function] if function else [])
        whole |= set() if function else set(paths)
    if not targets:
        raise InputError(f"--evolve {' '.join(given)} names only tests and empty files.")
    return {path: [] if path in whole else names for path, names in targets.items()}


def _advice(root: Path, name: str, function: str | None) -> str:
    """Find the file that was meant by a module's name, the end of a path or a misspelling."""
    paths: list[str] = []
    with suppress(InputError):  # too large a tree to search
        paths = [relative(root, path) for path in walk(root, _is_foreign)]
    ends = (f"/{name}", f"/{name.replace('.', '/')}.py")
    meant = [path for path in paths if f"/{path}".endswith(ends)]
    if meant := meant or get_close_matches(name, paths, n=1, cutoff=0.8):
        return f"Did you mean {meant[0]}{f':{function}' if function else ''}?"
    return "Give PATH or PATH:FUNCTION, as in src/shop/cart.py:total."


def _is_foreign(folder: Path) -> bool:
    return folder.name in ("__pycache__", "node_modules") or (folder / "pyvenv.cfg").exists()


def _locate(root: Path, name: str) -> Path:
    """Take a path from the repository, or else as the user's shell would."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111
    if path.is_absolute() or (not os.path.lexists(root / path) and os.path.lexists(path)):
        path = Path(os.path.realpath(path))
    return inside(root, path)


def _real(root: Path, path: Path) -> str:
    """Git patches no file through a link."""
    return relative(root, inside(root, path).resolve())


def _is_source(root: Path, path: str, frozen: Collection[str]) -> bool:
    return not (is_frozen(path) or path in frozen) and (root / path).stat().st_size > 0


def marked(root: Path, targets: Targets) -> tuple[dict[str, str], tuple[str, ...]]:
    """Return the program, and the files whose markers are ours."""
    files, ours = read_files(root, targets), []
    for path, text in files.items():
        names = targets[path]
        if names and has_marker(text):
            raise InputError(f"{path} has markers of its own. Give --evolve {path} alone.")
        if not has_marker(text):
            ours.append(path)
            files[path] = (
                mark_spans(path, text, spans_of(path, text, names))
                if names
                else mark_whole(path, text)
            )
    return files, tuple(ours)
