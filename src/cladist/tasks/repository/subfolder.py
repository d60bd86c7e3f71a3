"""A run that starts in a part of a project takes in the whole of it."""

import os
import re
import shlex
from pathlib import Path

from cladist.core.settings.repository import COMMANDS, RepositorySettings
from cladist.tasks.repository import commands, git

_PROJECT = (
    *("pyproject.toml", "setup.py", "package.json", "Cargo.toml", "go.mod", "pom.xml"),
    "cladist.toml",
)
_LOOKS_UP = re.compile(
    r"""\.\./|["']\.\.["']|\.parents\[|\.parent\.parent|dirname\(\w*\.?\w*\.?dirname"""
)


def whole_project(folder: Path, given: RepositorySettings) -> tuple[Path, RepositorySettings]:
    """Return the folder to copy, and settings that mean the same from there."""
    above = [*folder.parents]
    top = next((it for it in (folder, *above) if (it / ".git").exists()), folder)
    above = [it for it in above if it.is_relative_to(top) and it != Path.home()]
    words = [word for name in COMMANDS for word in commands.words_of(getattr(given, name))]
    scripts = (folder / it for it in words if it.endswith(".py") and os.path.isfile(folder / it))  # noqa: PTH113
    texts = [*words, *given.evolve, *(it.read_text(errors="replace") for it in scripts)]
    looks_up = ".." in words or any(map(_LOOKS_UP.search, texts))
    projects = [it for it in (folder, *above) if any((it / name).exists() for name in _PROJECT)]
    if not above or (
        folder in projects and not any(it.startswith("../") for it in [*words, *given.evolve])
    ):
        return folder, given
    outer = [it for it in projects if it != folder]
    needs_more = looks_up or (folder / "__init__.py").exists() or (outer and not given.evolve)
    if not needs_more or git.is_ignored(folder):
        return folder, given
    root = outer[0] if outer else top
    part = folder.relative_to(root).as_posix()

    def moved(entry: str) -> str:
        path, colon, function = entry.partition(":")
        from_top = not (folder / path).exists() and (root / path).exists()
        return entry if from_top else os.path.normpath(Path(part, path)) + colon + function

    changes: dict[str, object] = {
        name: f"cd {shlex.quote(part)} && {command}"
        for name in COMMANDS
        if (command := getattr(given, name))
    }
    changes |= {"evolve": tuple(map(moved, given.evolve)), "link": tuple(map(moved, given.link))}
    return root, given.model_copy(update=changes)
