"""Cladist's own task folder."""

from collections.abc import Mapping
from pathlib import Path

from cladist.core.errors import InputError
from cladist.core.settings.program import ProgramSettings
from cladist.source.blocks import MarkerError, check_program
from cladist.tasks.discover import Found, discover
from cladist.tasks.files import expand, inside, read_exact, read_files


def find_program(root: Path, settings: ProgramSettings) -> Found:
    """Return the program that the settings name, or else the one that the markers show."""
    if settings.files:
        return Found(expand(root, settings.files, "program.files"), [], [])
    found = discover(root, {*settings.starts, *expand(root, settings.context, "program.context")})
    if not found.program:
        raise InputError(
            f"No file in {root} has an evolve block. Put a comment line with EVOLVE-BLOCK-START "
            "before the code to improve, and one with EVOLVE-BLOCK-END after it. "
            "Tests, backups and output folders are searched only if program.files names them."
        )
    return found


def read_start(root: Path, name: str, files: Mapping[str, str]) -> dict[str, str]:
    """Return the files that a further initial program replaces."""
    path = inside(root, name)
    if not path.is_dir():
        return {next(iter(files)): read_exact(root, name)}
    if shared := [file for file in files if (path / file).is_file()]:
        return read_files(path, shared)
    raise InputError(f"program.starts names {path}, which has none of: {', '.join(files)}.")


def check_markers(root: Path, files: Mapping[str, str]) -> None:
    """Refuse a program that breaks the marker rules, and name the file."""
    try:
        # An empty __init__.py is a fair part of a program on disk.
        check_program({name: text for name, text in files.items() if text.strip()} or files)
    except InputError as error:
        name = error.path if isinstance(error, MarkerError) else None
        where = root if root.is_file() else root / (name or next(iter(files)))
        raise InputError(f"{where}: {error}") from None
