"""A worker's own copy of a repository, which is put back as it was after each candidate."""

# Paths here are text that follows a root: "" is the root, and "/a/b" is inside it.
# ruff: noqa: PTH101, PTH102, PTH103, PTH108, PTH116, PTH120, PTH208

from __future__ import annotations

import os
import re
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path

from cladist.sandbox import folders
from cladist.sandbox.inotify import Watch
from cladist.sandbox.policy import Policy

HOOK = Path(__file__).with_name("hook")


class Tree:
    """Copying is paid once. After that, a candidate costs only the files that it changes."""

    def __init__(self, snapshot: str, programs: Path, built: Path) -> None:
        """``snapshot`` is alone in its folder. ``built`` is where no candidate can write."""
        self._source, name = os.path.split(snapshot)
        self._root, self._built = str(programs), str(built)
        self.folder = f"{programs}/{name}"
        self._watch = Watch(self._root)
        self._folders: dict[str, tuple[int, list[str]]] = {}
        """The mode and the entries of each folder."""
        self._files: dict[str, tuple[str, tuple[int, ...]]] = {}
        """For each other path, the root of its original, and the stamp of its copy."""
        self._learn(self._source, "")
        self.reset(thorough=True)

    def keep(self, unchanged: Iterable[str] = ()) -> None:
        """Make the present state, with what a build has written, the one to return to."""
        for name in unchanged:
            self._restore(f"{self.folder[len(self._root) :]}/{name}")
        before, self._folders, self._files = self._files, {}, {}
        self._learn(self._root, "")
        for path in self._files:
            now = stamp(os.lstat(self._root + path))
            source, known = before.get(path, ("", ()))
            if now != known:
                source = self._built
                os.makedirs(os.path.dirname(source + path), exist_ok=True)
                shutil.copy2(self._root + path, source + path, follow_symlinks=False)
            self._files[path] = (source, now)
        self.reset(thorough=True)

    def reset(self, *, thorough: bool) -> None:
        """Undo every change. With ``thorough``, look at each file, whatever the kernel says."""
        changes = self._watch.changes()
        # Folders come before their contents, so that no path leads through a candidate's link.
        for path in [""] if thorough or "" in changes else sorted(changes):
            self._restore(path)
        self._watch.changes()  # those were our own

    def close(self) -> None:
        self._watch.close()

    def _learn(self, root: str, folder: str) -> None:
        names = []
        with os.scandir(root + folder) as entries:
            for entry in list(entries):
                path = f"{folder}/{entry.name}"
                if entry.is_dir(follow_symlinks=False):
                    self._learn(root, path)
                elif entry.is_symlink() or entry.is_file():
                    self._files[path] = (root, ())
                else:
                    continue
                names.append(entry.name)
        self._folders[folder] = (os.stat(root + folder).st_mode | stat.S_IRWXU, names)

    def _restore(self, path: str) -> None:
        place = self._root + path
        try:
            found = os.lstat(place)
        except (FileNotFoundError, NotADirectoryError):
            found = None
        if path in self._folders:
            self._restore_folder(path, found)
            return
        source, known = self._files.get(path, ("", ()))
        if found and stamp(found) == known:
            return
        if found and stat.S_ISDIR(found.st_mode):
            folders.remove(Path(place))
        elif found:
            os.unlink(place)
        if source:
            shutil.copy2(source + path, place, follow_symlinks=False)
            self._files[path] = (source, stamp(os.lstat(place)))

    def _restore_folder(self, path: str, found: os.stat_result | None) -> None:
        place, (mode, names) = self._root + path, self._folders[path]
        if not (found and stat.S_ISDIR(found.st_mode)):
            if found:
                os.unlink(place)
            os.mkdir(place)
        if not found or found.st_mode != mode:
            os.chmod(place, stat.S_IMODE(mode))
        self._watch.add(path)
        for name in {*names, *os.listdir(place)}:
            self._restore(f"{path}/{name}")


def stamp(found: os.stat_result) -> tuple[int, ...]:
    """No program can set the time of the last change back."""
    return found.st_ino, found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def enter(policy: Policy, copy: Path) -> None:
    """Point this process's variables, and the Pythons that it starts, at the copy."""
    origin = Path(policy.origin or "")
    installed = [origin / name for name in policy.in_place]

    def moved(path: Path) -> bool:
        return path.is_relative_to(origin) and not any(map(path.is_relative_to, installed))

    for name, value in os.environ.items():
        os.environ[name] = ":".join(
            str(copy / Path(part).relative_to(origin)) if moved(Path(part)) else part
            for part in value.split(":")
        )
    roots = [str(copy / root) for root in policy.import_roots]
    paths = [str(HOOK), *filter(None, [os.environ.get("PYTHONPATH")])]
    os.environ.update(
        CLADIST_HOOK=str(HOOK),
        CLADIST_TREE="\n".join([str(origin), str(copy), *map(os.path.normpath, roots)]),
        PYTHONPATH=os.pathsep.join(paths),
    )
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or compiling would be timed


def keeping_hook(command: str) -> str:
    """Return a user's command, with the hook in front of any PYTHONPATH that it sets."""
    return re.sub(
        r"(?<![\w$-])PYTHONPATH=(?=(\s|;|$|''|\"\")?)",
        lambda it: f'{it[0]}"$CLADIST_HOOK"{":" if it[1] is None else ""}',
        command,
    )
