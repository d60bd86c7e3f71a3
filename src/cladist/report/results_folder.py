"""An experiment's folder under ``results``, in which users keep files of their own too.

A manifest names the experiment and the files that it wrote. Only those are ever replaced or
removed, and only while they are as they were written.
"""

import ctypes
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from itertools import chain, count
from pathlib import Path

from cladist.core.home import home
from cladist.report.folder import write_files

MANIFEST = ".cladist-result.json"
_EXCHANGE = 2
_CURRENT_FOLDER = -100


class ResultsFolder:
    def __init__(self, id: str, nickname: str) -> None:
        # A server chooses both, and neither may lead out of the folder.
        self._id, self._nickname = (re.sub(r"^\.|[^\w.-]", "_", it) for it in (id, nickname))
        self._root = home() / "results"

    def write(self, contents: Mapping[str, bytes]) -> Path:
        """Put the result in place in one step, and return where.

        Where that would touch what is not ours, it goes to a folder with a longer name.
        """
        longer = (f"{self._nickname}-{self._id}" + f"-{n}" * (n > 1) for n in count(1))
        names = chain([self._nickname], longer)
        folders = chain(self._marked(), (self._root / name for name in names))
        folder, ours = next(
            (it, found) for it in folders if (found := self._ours(it, contents)) is not None
        )
        digests = _digests(contents)
        if ours != digests or self._manifest(folder) != digests:
            manifest = json.dumps({"experiment": self._id, "files": digests}).encode()
            _replace(folder.resolve(), {*ours, MANIFEST}, {**contents, MANIFEST: manifest})
        return folder

    def remove(self, contents: Mapping[str, bytes]) -> None:
        """Remove our files. ``contents`` identify those of a folder that has no manifest."""
        found = {folder: self._manifest(folder) or {} for folder in self._marked()}
        plain, digests = self._root / self._nickname, _digests(contents)
        if not (plain / MANIFEST).exists() and digests and _unchanged(plain, digests) == digests:
            found[plain] = digests
        for folder, files in found.items():
            for name in [*_unchanged(folder, files), MANIFEST]:
                (folder / name).unlink(missing_ok=True)
                with suppress(OSError):  # the user's files are in it
                    for parent in Path(name).parents:
                        (folder / parent).rmdir()

    def _marked(self) -> Iterator[Path]:
        found = (it.parent for it in self._root.glob(f"{self._nickname}*/{MANIFEST}"))
        return (it for it in sorted(found, reverse=True) if self._manifest(it) is not None)

    def _manifest(self, folder: Path) -> dict[str, str] | None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            found = json.loads((folder / MANIFEST).read_bytes())
            if found["experiment"] == self._id:
                return dict(found["files"])
        return None

    def _ours(self, folder: Path, contents: Mapping[str, bytes]) -> dict[str, str] | None:
        """Return our files in a folder, or None if the result cannot go there."""
        listed = self._manifest(folder)
        is_foreign = listed is None and os.path.lexists(folder / MANIFEST)
        if is_foreign or (os.path.lexists(folder) and not folder.is_dir()):
            return None
        ours = _unchanged(folder, listed or {}) | _unchanged(folder, _digests(contents))
        for name in contents.keys() - ours.keys():
            parents = [folder / parent for parent in Path(name).parents[:-1]]
            blocked = any(it.is_symlink() or it.is_file() for it in parents)
            if blocked or os.path.lexists(folder / name):
                return None
        return ours


def _digests(contents: Mapping[str, bytes]) -> dict[str, str]:
    return {name: sha256(data).hexdigest() for name, data in contents.items()}


def _unchanged(folder: Path, digests: Mapping[str, str]) -> dict[str, str]:
    return {
        name: digest
        for name, digest in digests.items()
        if (path := folder / name).is_file()
        and path.resolve() == folder.resolve() / name
        and sha256(path.read_bytes()).hexdigest() == digest
    }


def _replace(folder: Path, old: set[str], contents: Mapping[str, bytes]) -> None:
    """Build the next folder beside this one, with links to the user's files, and swap the two."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=f".{folder.name}-", dir=folder.parent))

    def ours(parent: str, names: list[str]) -> list[str]:
        return [it for it in names if Path(parent, it).relative_to(folder).as_posix() in old]

    try:
        keep = {"symlinks": True, "dirs_exist_ok": True}
        shutil.copytree(folder, draft, ignore=ours, copy_function=_link, **keep)
        write_files(draft, contents)
        for name in contents:
            with (draft / name).open("rb") as file:
                os.fsync(file.fileno())
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise
    _exchange(draft, folder)
    shutil.rmtree(draft, ignore_errors=True)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _exchange(one: Path, other: Path) -> None:
    """Swap two folders at once. Where the system cannot, both stay whole under some name."""
    library, paths = ctypes.CDLL(None), (bytes(one), bytes(other))
    with suppress(AttributeError):  # Linux
        if not library.renameat2(_CURRENT_FOLDER, paths[0], _CURRENT_FOLDER, paths[1], _EXCHANGE):
            return
    with suppress(AttributeError):  # macOS
        if not library.renamex_np(*paths, _EXCHANGE):
            return
    aside = other.rename(f"{one}-old")
    one.rename(other)
    aside.rename(one)
