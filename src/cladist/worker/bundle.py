"""A task and its folder, packed for another machine."""

import io
import os
import tarfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cladist.core.errors import InputError
from cladist.core.home import home
from cladist.core.task import Task
from cladist.sandbox.access import PACKAGE

MAX_BYTES = 500 * 10**6

_LEFT_OUT = {".git", ".hg", ".svn", ".jj", "__pycache__"}


@dataclass(frozen=True, slots=True)
class TaskBundle:
    task: Task
    archive: bytes | None
    """The task's folder. None for a built-in problem, which every machine has."""
    package: Path
    """Where the sender has Cladist installed."""


def pack(task: Task, private: Sequence[Path] = ()) -> TaskBundle:
    """Pack the task's folder, without keys, stores, history or virtual environments."""
    if task.scorer is None or task.scorer.root.is_relative_to(PACKAGE):
        return TaskBundle(task, None, PACKAGE)
    root, buffer = task.scorer.root, io.BytesIO()
    left_out = _LEFT_OUT - {".git"} if task.checkout else _LEFT_OUT  # a snapshot's has no history
    hidden = {path.resolve() for path in (*private, home())}
    try:
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for path in _contents(root, hidden, left_out):
                _add(archive, root, path)
    except OSError as error:
        raise InputError(f"Cannot pack {root} for the cluster: {error}.") from None
    return TaskBundle(task, buffer.getvalue(), PACKAGE)


def _contents(folder: Path, hidden: Collection[Path], left_out: Collection[str]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name in left_out or path.name.startswith(".env") or path in hidden:
            continue
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir() and not (path / "pyvenv.cfg").exists():
            yield path
            yield from _contents(path, hidden, left_out)


def _add(archive: tarfile.TarFile, root: Path, path: Path) -> None:
    member = archive.gettarinfo(path, path.relative_to(root).as_posix())
    if archive.offset + member.size > MAX_BYTES:
        raise InputError(
            f"{root} is over the limit of {MAX_BYTES // 10**6} MB that is sent to a node. Move its "
            "data to a path that every node has, and name that in sandbox.read."
        )
    if member.issym():  # a link leads to the copy's own file, or else to where it did
        target = Path(os.path.realpath(path))
        inside = target.is_relative_to(root)
        member.linkname = os.path.relpath(target, path.parent) if inside else str(target)
    if member.isfile():
        with path.open("rb") as file:
            archive.addfile(member, file)
    else:
        archive.addfile(member)


def unpack(bundle: TaskBundle, folder: Path) -> Task:
    """Write the task's files under ``folder``, and return the task with this machine's paths."""
    task, scorer = bundle.task, bundle.task.scorer
    if scorer is None:
        return task
    moves = {bundle.package: PACKAGE}
    if bundle.archive is not None:
        moves[scorer.root] = root = folder / scorer.root.name
        root.mkdir()
        with tarfile.open(fileobj=io.BytesIO(bundle.archive)) as archive:
            archive.extraction_filter = lambda member, _: member  # we packed it ourselves
            archive.extractall(root)

    def here(path: str | Path) -> Path:
        """Follow a path to its copy. What did not travel has to be at the same path here."""
        inside = (old for old in moves if Path(path).is_relative_to(old))
        moved = (moves[old] / Path(path).relative_to(old) for old in inside)
        return next(filter(os.path.lexists, moved), Path(path))

    paths = {"root": here(scorer.root), "script": here(scorer.script)}
    imports = {"import_paths": tuple(map(here, scorer.import_paths))}
    sandbox = task.settings.sandbox
    access = {"read": [str(here(path)) for path in sandbox.read]}
    access["write"] = [str(here(path)) for path in sandbox.write]
    settings = task.settings.updated({"sandbox": access}, "the task")
    return task.model_copy(
        update={"scorer": scorer.model_copy(update=paths | imports), "settings": settings}
    )
