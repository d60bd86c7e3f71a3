"""The repository as it was when a run began, whatever its owner does to it afterwards."""

import os
import secrets
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cladist.core.errors import InputError
from cladist.core.home import home, trees_folder
from cladist.core.settings.repository import RepositorySettings
from cladist.core.task import Task
from cladist.tasks.files import inside, relative

MAX_FILES = 200_000
MAX_BYTES = 4 * 10**9

_LEFT_OUT = {".git", ".hg", ".svn", ".jj", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
_INSTALLED = {"pyvenv.cfg", "conda-meta"}
# These name the original by its absolute path, so a copy would build the wrong sources.
_CONFIGURED = {"CMakeCache.txt", "meson-private"}


@dataclass
class Listing:
    folders: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    linked: list[str] = field(default_factory=list)
    """What candidates read in place: installed packages, and ``repository.link``."""
    configured: list[str] = field(default_factory=list)
    """The build folders that are left out."""


def list_tree(root: Path, settings: RepositorySettings) -> Listing:
    """Return what a copy consists of, or refuse a tree that is too large."""
    links = {relative(root, inside(root, name)) for name in settings.link}
    for name in links:
        if name == "." or not (root / name).exists():
            raise InputError(f'repository.link names "{name}", which is not in {root}.')
    listing, size, ours = Listing(), 0, str(home().resolve())
    pending = [""]
    while pending:
        for entry in _entries(root, folder := pending.pop()):
            name = folder + entry.name
            if entry.path == ours or _is_left_out(entry):
                continue
            if name in links:
                listing.linked.append(name)
            elif entry.is_dir(follow_symlinks=False):
                if entry.name == "node_modules" or _holds(entry, _INSTALLED):
                    listing.linked.append(name)
                elif settings.build and _holds(entry, _CONFIGURED):
                    listing.configured.append(name)
                else:
                    listing.folders.append(name)
                    pending.append(f"{name}/")
            elif entry.is_symlink() or entry.is_file():
                listing.files.append(name)
                size += entry.stat(follow_symlinks=False).st_size
        if len(listing.files) + len(listing.folders) > MAX_FILES or size > MAX_BYTES:
            raise InputError(
                f"{root} is over the limit of {MAX_FILES:,} files or {MAX_BYTES // 10**9} GB. "
                "Give a subfolder, clean its build folders, or have data read in place with "
                "--set repository.link=FOLDER."
            )
    return listing


def _entries(root: Path, folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(root / folder) as entries:
            return list(entries)
    except (PermissionError, FileNotFoundError):  # the user's commands cannot read it either
        return []


def _holds(folder: os.DirEntry[str], names: Collection[str]) -> bool:
    return any(os.path.lexists(f"{folder.path}/{name}") for name in names)


def _is_left_out(entry: os.DirEntry[str]) -> bool:
    name = entry.name
    secret = name.startswith(".env") and entry.is_file()
    # What pytest has compiled remembers its first path.
    return name in _LEFT_OUT or secret or ("-pytest-" in name and name.endswith(".pyc"))


@contextmanager
def with_snapshot(task: Task, keep: Callable[[], object] = bool) -> Iterator[Task]:
    """Give a repository's task its snapshot. It is removed on leaving, unless ``keep`` says so."""
    if task.checkout is None or task.scorer is None:
        yield task
        return
    origin = task.checkout.root
    copy = trees_folder() / secrets.token_hex(8) / origin.name
    try:
        try:
            _copy(origin, copy, list_tree(origin, task.settings.repository))
        except OSError as error:
            raise InputError(f"Cannot copy {origin} to {copy}: {error}.") from None
        yield task.model_copy(update={"scorer": task.scorer.model_copy(update={"root": copy})})
    finally:
        if not keep():
            shutil.rmtree(copy.parent, ignore_errors=True)


def _copy(origin: Path, copy: Path, listing: Listing) -> None:
    copy.parent.mkdir(mode=0o700, parents=True)
    for name in ["", *listing.folders]:
        (copy / name).mkdir()
    for name in listing.linked:
        (copy / name).symlink_to(origin / name)
    for name in listing.files:
        source = origin / name
        if source.is_symlink():
            (copy / name).symlink_to(_link_target(origin, source))
        elif os.access(source, os.R_OK):
            shutil.copy2(source, copy / name)


def _link_target(origin: Path, link: Path) -> str:
    """Keep a link inside the copy if it leads into the tree, and else let it lead where it did."""
    target = os.path.realpath(link)
    return os.path.relpath(target, link.parent) if Path(target).is_relative_to(origin) else target
