"""What a repository consists of."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from cladist.core.errors import InputError
from cladist.core.home import home
from cladist.core.settings.repository import RepositorySettings
from cladist.sandbox import folders
from cladist.sandbox.access import is_env_file
from cladist.source.editable import is_test
from cladist.tasks.files import inside, relative
from cladist.tasks.repository import git

MAX_FILES = 200_000
MAX_BYTES = 4 * 10**9

_LEFT_OUT = {".git", ".hg", ".svn", ".jj", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
_INSTALLED = {"pyvenv.cfg", "conda-meta"}
_CONFIGURED = {"CMakeCache.txt", "meson-private"}


@dataclass
class TreeListing:
    folders: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    linked: list[str] = field(default_factory=list)
    """What candidates read in place: installed packages, and ``repository.link``."""
    configured: list[str] = field(default_factory=list)
    """The build folders that name the repository by its path, and would not work in a copy."""
    ignored: set[str] = field(default_factory=set)
    """Those of the files that Git does not track, and would not."""
    env_files: set[str] = field(default_factory=set)
    """Left out of ``files``, since they may hold keys. The tests' fixtures are not."""


def list_tree(root: Path, settings: RepositorySettings) -> TreeListing:
    """Return what a copy may consist of, or refuse a tree that is too large."""
    links = {relative(root, inside(root, name)) for name in settings.link}
    for name in links:
        if name == "." or not (root / name).exists():
            raise InputError(f'repository.link names "{name}", which is not in {root}.')
    listing, size, ours = TreeListing(), 0, str(home().resolve())
    pending = [""]
    while pending:
        for entry in folders.entries(f"{root}/{(folder := pending.pop())}"):
            name = folder + entry.name
            if entry.path == ours or _is_left_out(entry):
                continue
            if name in links or _is_installed(entry):
                listing.linked.append(name)
            elif entry.is_dir(follow_symlinks=False):
                listing.configured += [name] if _holds(entry, _CONFIGURED) else []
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
    listing.ignored = git.ignored(root, listing.files)
    found = {name for name in listing.files if is_env_file(name.rpartition("/")[2])}
    listing.env_files = {it for it in found if it in listing.ignored or not is_test(it)}
    listing.files = [name for name in listing.files if name not in listing.env_files]
    listing.ignored -= listing.env_files
    return listing


def _is_installed(entry: os.DirEntry[str]) -> bool:
    folder = entry.is_dir(follow_symlinks=False)
    return folder and (entry.name == "node_modules" or _holds(entry, _INSTALLED))


def _holds(folder: os.DirEntry[str], names: Collection[str]) -> bool:
    return any(os.path.lexists(f"{folder.path}/{name}") for name in names)


def _is_left_out(entry: os.DirEntry[str]) -> bool:
    name = entry.name
    # What pytest has compiled remembers its first path.
    return name in _LEFT_OUT or ("-pytest-" in name and name.endswith(".pyc"))
