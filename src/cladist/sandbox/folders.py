"""The candidate's folder: how it is made and removed."""

# Every page that a watchdog touches after a fork costs a fault, and pathlib touches many.
# ruff: noqa: PTH101, PTH102, PTH103, PTH106, PTH108, PTH112, PTH120, PTH123, PTH208, PTH211

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

COMPILED = (".c", ".cc", ".cpp", ".cxx", ".cu", ".rs", ".f", ".f90", ".pyx")
"""The endings of sources that a build file lists by name."""


def prepare(programs: Path, files: Mapping[str, str], beside: str | None) -> str:
    """Return a new folder with the candidate's files, and links to the rest of ``beside``."""
    folder = f"{programs}/{os.urandom(4).hex()}"
    os.mkdir(folder)
    for name, text in files.items():
        if "/" in name:
            os.makedirs(os.path.dirname(f"{folder}/{name}"), exist_ok=True)
        with open(f"{folder}/{name}", "wb") as file:
            file.write(text.encode(errors="surrogatepass"))
    if beside:
        _link(beside, folder)
    return folder


def _link(source: str, folder: str) -> None:
    taken = set(os.listdir(folder))
    for name in os.listdir(source):
        original, place = f"{source}/{name}", f"{folder}/{name}"
        if name not in taken:
            if not name.startswith((".", "__pycache__")):
                os.symlink(original, place)
        elif os.path.isdir(place) and os.path.isdir(original):
            _link(original, place)


def empty(folder: Path) -> None:
    """Remove all that is in a folder, whatever a candidate has done to it."""
    try:
        _empty(str(folder))
    except (OSError, RecursionError):  # deeper than Python or a path can go
        entries = [f"{folder}/{name}" for name in os.listdir(folder)]
        for command in (["chmod", "-R", "u+rwX", str(folder)], ["rm", "-rf", *entries]):
            subprocess.run(command, stderr=subprocess.DEVNULL, check=False)


def _empty(folder: str) -> None:
    os.chmod(folder, 0o700)
    with os.scandir(folder) as listing:
        found = list(listing)
    for entry in found:
        if entry.is_dir(follow_symlinks=False):
            _empty(entry.path)
            os.rmdir(entry)
        else:
            os.unlink(entry)


def entries(folder: str) -> list[os.DirEntry[str]]:
    """Return what is in a folder, or nothing if it cannot be listed."""
    try:
        with os.scandir(folder) as found:
            return list(found)
    except OSError:
        return []


def size(folders: Iterable[str]) -> int:
    """Return the bytes that these folders take, counting a block for each entry."""
    total, pending = 0, list(folders)
    while pending:
        folder = pending.pop()
        if not os.access(folder, os.R_OK | os.X_OK):
            with suppress(OSError):  # a locked folder takes space too
                os.chmod(folder, 0o700)
        for entry in entries(folder):
            with suppress(OSError):
                total += max(entry.stat(follow_symlinks=False).st_blocks * 512, 4096)
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
    return total


def remove_file(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def withhold(path: str) -> None:
    """Remove a file. One that a build file may list is left empty, and as old as it was."""
    with suppress(FileNotFoundError):
        found = os.lstat(path)
        os.unlink(path)
        if path.endswith(COMPILED):
            open(path, "xb").close()
            os.utime(path, ns=(found.st_atime_ns, found.st_mtime_ns))


def remove(folder: Path) -> None:
    with suppress(FileNotFoundError):
        empty(folder)
        folder.rmdir()
