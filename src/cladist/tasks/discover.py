"""Which files of a folder are the program, where the settings do not say."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from cladist.tasks.files import (
    MAX_FILE_BYTES,
    is_backup,
    is_binary,
    matching,
    relative,
    stays_inside,
    walk,
)

_TOKEN = re.compile(rb"EVOLVE-BLOCK-(?:START|END)")
_MARKER_LINE = re.compile(rb'^[^\w\n"]*EVOLVE-BLOCK-(?:START|END)[^\w\n",]*$', re.MULTILINE)
_FENCED = re.compile(rb"^ *(```|~~~).*?^ *\1", re.MULTILINE | re.DOTALL)
_OTHER_FOLDER = re.compile(
    r"__pycache__|__macosx|node_modules|site-packages|venv|build|dist|target|tests?|docs?"
    r"|(.*[-_ ])?(outputs?|results?|backups?|checkpoints?)([-_ ].*)?|best|old|out|runs|logs"
    r"|cladist[-_].*"
)
_OTHER_FILE = re.compile(
    r"(evaluator|readme|changelog|conftest|best_program)([-_. ].*)?|evaluate\.py|cladist\.toml"
    r"|problem(_description)?\.md|test_.*|.*_test\.\w+"
    r"|.*\.(jsonl?|ipynb|log|diff|patch|rst|j2|jinja|csv|tsv|pyc)"
)


@dataclass(frozen=True, slots=True)
class Found:
    program: list[str]
    """The files with evolve blocks, the main one first."""
    starts: Sequence[str] = ()
    """Other versions of the main file, such as ``initial_program_greedy.py``."""
    mentions: Sequence[str] = ()
    """Files that name a marker, but have none on a line of its own."""


def discover(root: Path, others: set[str]) -> Found:
    """Find the program, which holds none of the ``others`` and nothing under them."""
    taken = {root / name for name in others}
    paths = [
        path
        for path in walk(root, lambda folder: folder in taken or _is_other_folder(folder))
        if path not in taken and not is_other_file(path.name) and _is_original(root, path)
    ]
    heads = {path: head for path in paths if _TOKEN.search(head := _head(path))}
    marked = [path for path, head in heads.items() if _MARKER_LINE.search(head)]
    mentions = [path for path in heads if path not in marked]

    initial = main_file(root, "initial_program")
    if initial is not None and initial.is_symlink() and initial.resolve() in heads:
        initial = initial.resolve()
    if initial is not None and (initial in heads or not marked or initial.is_symlink()):
        # Its faults are then reported against it, not as a missing program.
        marked = [initial, *(path for path in marked if path != initial)]
    marked = marked or mentions
    marked.sort(key=lambda path: (path != initial, path.stem.lower() != "main", len(path.parts)))

    copies = [path for path in marked[1:] if _is_version(path, marked[0])]
    program = [path for path in marked if path not in copies]
    if initial is not None and initial not in program:
        program.insert(0, initial)  # a frozen entry point for blocks in other files
    return Found(
        program=[relative(root, path) for path in program],
        starts=[relative(root, path) for path in copies if path.parent == marked[0].parent],
        mentions=[relative(root, path) for path in mentions if path not in program],
    )


def main_file(folder: Path, *stems: str) -> Path | None:
    """Return the source file with the first of these stems that the folder has."""
    for stem in stems:
        named = [
            path
            for path in matching(folder, f"{stem}.*")
            if fnmatch(path.stem.lower(), stem) and not is_backup(path.name)
        ]
        if named:
            return max(
                named, key=lambda path: (bool(_TOKEN.search(_head(path))), path.suffix == ".py")
            )
    return None


def _is_other_folder(folder: Path) -> bool:
    signs = ("pyvenv.cfg", "conda-meta", "evaluator.py")  # an environment, or another task
    if any(os.path.lexists(folder / sign) for sign in signs):
        return True
    name = folder.name.lower()
    is_package = os.path.lexists(folder / "__init__.py") and not name.startswith("test")
    return bool(_OTHER_FOLDER.fullmatch(name)) and not is_package


def is_other_file(name: str) -> bool:
    """Tell whether a name is that of an evaluator, a test, a note, a backup or an output."""
    return bool(_OTHER_FILE.fullmatch(name.lower()) or is_backup(name))


def _is_original(root: Path, path: Path) -> bool:
    """Leave out links: one that stays inside is found by its real name."""
    return not path.is_symlink() and stays_inside(root, path.parent)


def _is_version(path: Path, main: Path) -> bool:
    prefix = "initial_program"
    named = path.stem.lower().startswith(prefix) and main.stem.lower().startswith(prefix)
    return named and path.suffix == main.suffix


def _head(path: Path) -> bytes:
    """Return the part of a file in which a marker counts: nothing of a binary one."""
    try:
        with path.open("rb") as file:
            head = b"" if is_binary(path) else file.read(MAX_FILE_BYTES)
    except OSError:
        return b""
    return _FENCED.sub(b"", head) if path.suffix.lower() == ".md" else head
