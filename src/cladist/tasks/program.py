"""A task's initial programs."""

from collections.abc import Mapping
from pathlib import Path

from cladist.core.errors import InputError
from cladist.core.settings.program import ProgramSettings
from cladist.source.blocks import MarkerError, check_program, has_marker
from cladist.source.marking import mark_whole
from cladist.tasks.discover import Found, discover
from cladist.tasks.files import expand, inside, read_exact, relative


def find_program(root: Path, settings: ProgramSettings, others: set[str]) -> Found:
    """Return the program that the settings name, or else the one that the markers show."""
    if settings.files:
        return Found(expand(root, settings.files, "program.files"))
    found = discover(root, {*others, *settings.starts})
    if not found.program:
        raise InputError(
            f"No file in {root} has an evolve block. Write initial_program.py, with the comment "
            "EVOLVE-BLOCK-START before the code to improve and EVOLVE-BLOCK-END after it. "
            "Tests, backups and output folders are searched only if program.files names them."
        )
    return found


def mark_if_bare(files: Mapping[str, str]) -> tuple[dict[str, str], tuple[str, ...]]:
    """Make the main file one block if no file has a marker, and say if that was done."""
    if any(map(has_marker, files.values())):
        return dict(files), ()
    main = next(iter(files))
    return {**files, main: mark_whole(main, files[main])}, (main,)


def read_start(root: Path, name: str, files: Mapping[str, str], bare: bool) -> dict[str, str]:
    """Return a further initial program: the first, with the files that ``name`` replaces."""
    path = inside(root, name)
    if path.is_dir():
        sources = {file: path / file for file in files if (path / file).is_file()}
    else:
        sources = {next(iter(files)): path}
    if not sources:
        raise InputError(f"program.starts names {path}, which has none of: {', '.join(files)}.")
    start = {**files, **{file: read_exact(root, source) for file, source in sources.items()}}
    start = mark_if_bare(start)[0] if bare else start
    names = {file: relative(root, sources[file]) if file in sources else file for file in start}
    check_markers(root, {names[file]: text for file, text in start.items()})
    return start


def check_markers(root: Path, files: Mapping[str, str]) -> None:
    """Refuse a program that breaks the marker rules, and name the file."""
    try:
        # An empty __init__.py is a fair part of a program on disk.
        check_program({name: text for name, text in files.items() if text} or files)
    except MarkerError as error:
        raise InputError(f"{root / (error.path or next(iter(files), ''))}: {error}") from None
