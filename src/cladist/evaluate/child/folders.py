"""The candidate's folder: how it is made and removed."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path


def prepare(programs: Path, files: Mapping[str, str], beside: Path | None) -> Path:
    """Return a new folder with the candidate's files, and links to the rest of ``beside``."""
    folder = programs / os.urandom(4).hex()
    folder.mkdir()
    for name, text in files.items():
        if "/" in name:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode(errors="surrogatepass"))
    if beside:
        _link(beside, folder)
    return folder


def _link(source: Path, folder: Path) -> None:
    taken = {entry.name for entry in folder.iterdir()}
    for entry in source.iterdir():
        if entry.name not in taken:
            if not entry.name.startswith((".", "__pycache__")):
                (folder / entry.name).symlink_to(entry)
        elif entry.is_dir() and (folder / entry.name).is_dir():
            _link(entry, folder / entry.name)


def empty(folder: Path) -> None:
    """Remove all that is in a folder, whatever a candidate has done to it."""
    folder.chmod(0o700)
    for entry in folder.iterdir():
        if entry.is_symlink() or not entry.is_dir():
            entry.unlink()
        else:
            remove(entry)


def remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):  # locked, or deeper than Python can go
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, folder], stderr=subprocess.DEVNULL, check=False)
