"""The repository as it was when a run began, whatever its owner does to it afterwards."""

import asyncio
import os
import secrets
import shutil
from collections.abc import Callable, Collection, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from cladist.core.errors import InputError
from cladist.core.home import trees_folder
from cladist.core.settings.repository import COMMANDS
from cladist.core.task import Task
from cladist.evaluate.child.profiles import HotSpot
from cladist.sandbox import folders
from cladist.source.editable import is_interpreted
from cladist.tasks.repository import commands, git
from cladist.tasks.repository.context import without_files
from cladist.tasks.repository.listing import TreeListing, list_tree
from cladist.tasks.repository.load import with_hot_spots
from cladist.tasks.repository.profiling import profile
from cladist.tasks.repository.sources import usual_build
from cladist.tasks.repository.tracing import Observed, fewer, observe, source_of, with_manifest
from cladist.tasks.repository.wheels import with_build_requirements

_COMPILED = (*folders.COMPILED, ".go", ".java", ".kt", ".cs", ".ts", ".zig")
_SOURCES = (*_COMPILED, ".py", ".sh", ".js", ".mjs", ".cjs", ".h", ".hpp", ".rb", ".pl")
_ORDINARY = ("build", "test", "benchmark")
_Result = TypeVar("_Result")


@contextmanager
def with_snapshot(task: Task, keep: Callable[[], object] = bool) -> Iterator[Task]:
    """Give a repository's task its snapshot and its manifest.

    The snapshot is removed on leaving, unless ``keep`` says so.
    """
    if task.checkout is None or task.scorer is None:
        yield task
        return
    with _copied(task, keep) as (task, copy, listing):
        if not task.files:
            task, spots = _profiled(task, copy, listing)
            task = with_hot_spots(task, listing, spots)
        yield _settle(task, copy, listing)


def find_hot_spots(task: Task) -> list[HotSpot]:
    """Profile a repository that has no program yet."""
    with _copied(task, keep=bool) as copied:
        return _profiled(*copied)[1]


@contextmanager
def _copied(task: Task, keep: Callable[[], object]) -> Iterator[tuple[Task, Path, TreeListing]]:
    assert task.checkout and task.scorer
    origin = task.checkout.root
    copy = trees_folder() / secrets.token_hex(8) / origin.name
    task = task.model_copy(update={"scorer": task.scorer.model_copy(update={"root": copy})})
    try:
        listing = list_tree(origin, task.settings.repository)
        copy.parent.mkdir(mode=0o700, parents=True)
        _copy(origin, copy, listing, listing.files)
        task = with_manifest(task, in_place=tuple(listing.linked))
        git.start_repository(origin, copy, set(listing.files))
        if listing.configured and not _observe(task, copy, TreeListing(), ()).at_own_path:
            task = _without_build_folders(task, copy, listing)
        yield task, copy, listing
    finally:
        if not keep():
            shutil.rmtree(copy.parent, ignore_errors=True)


def _profiled(task: Task, copy: Path, listing: TreeListing) -> tuple[Task, list[HotSpot]]:
    """Return the task, with a build if its extensions need one, and its hot spots."""
    assert task.checkout
    given, names = task.settings.repository, ("build", "benchmark")
    if (
        not given.build
        and "setup.py" not in (given.benchmark or "")
        and (build := usual_build(copy))
    ):
        changes = {"repository": {"build": build}, "params": {"_adapter": {"build": build}}}
        built = task.with_settings(task.settings.updated(changes, "the repository"))
        if not _observe(built, copy, listing, ["build"]).failed:
            notice = f"Its extensions are built with `{build}`. --build names another command."
            task = built.model_copy(update={"notices": (*task.notices, notice)})
    task, seen = _observe_supplied(task, copy, listing, names)
    assert task.checkout
    sources, read = task.checkout.manifest.sources, seen.read_by(*names)
    timed = [name for name in sources if name in read or not seen.reads]
    scripts = tuple(read.intersection(listing.files).difference(sources))
    opened = with_manifest(task, outside=fewer(seen.opened), benchmark=scripts)
    if spots := _wait_for(profile(opened, timed, seen.habits.get("benchmark", {}).get("suite"))):
        return task, spots
    frozen = ", ".join(sorted(it for it in scripts if it.endswith(_SOURCES))[:8])
    raise InputError(
        "The benchmark runs none of the repository's code that may change. If that code has to be "
        "compiled, add --build COMMAND. A file is frozen if a command names it, if its path is a "
        "test's or a benchmark's, or if it is not UTF-8. If the work is in such a file"
        f"{frozen and f' ({frozen})'}, name it with --evolve PATH:FUNCTION."
    )


def with_holdout(task: Task, command: str) -> Task:
    """Give a stored task another held-out command, and take its files from the user's tree."""
    if task.checkout is None:
        raise InputError("--holdout is for repositories. Mend holdout() in the evaluator instead.")
    moved = commands.relocated(command, task.checkout.root)
    changes = {"repository": {"holdout": moved}, "params": {"_adapter": {"holdout": moved}}}
    return _retrace_holdout(task.with_settings(task.settings.updated(changes, "--holdout")))


def _retrace_holdout(task: Task) -> Task:
    """Bring what a new held-out command needs from the user's tree into the snapshot."""
    assert task.checkout and task.scorer
    origin, copy, old = task.checkout.root, task.scorer.root, task.checkout.manifest
    listing = list_tree(origin, task.settings.repository)
    fresh = [
        name for name in listing.files if name in old.held_out or not os.path.lexists(copy / name)
    ]
    spare = set(fresh) - set(old.held_out)
    try:
        _copy(origin, copy, TreeListing(folders=listing.folders), fresh)
        seen = _observe(task, copy, listing, COMMANDS)
        held = set(fresh) & (seen.read_by("holdout") | _named(task, "holdout", fresh))
        held -= seen.read_by(*_ORDINARY) & spare
        spare -= held
    finally:
        for name in spare:
            folders.remove_file(f"{copy}/{name}")
    task = with_manifest(
        task,
        held_out=tuple({*old.held_out, *held}),
        held_out_elsewhere=tuple({*old.held_out_elsewhere, *seen.held_out_elsewhere()}),
        outside=tuple({*old.outside, *seen.opened}),
    )
    habits = {"holdout": seen.habits["holdout"]} if "holdout" in seen.habits else {}
    return _with_options(task, habits=habits)


def _observe(task: Task, copy: Path, listing: TreeListing, names: Collection[str]) -> Observed:
    links = (copy / name for name in listing.files)
    targets = [os.path.realpath(link) for link in links if link.is_symlink()]
    elsewhere = [target for target in targets if not Path(target).is_relative_to(copy)]
    return _wait_for(observe(task, elsewhere, names))


def _wait_for(work: Coroutine[Any, Any, _Result]) -> _Result:
    with ThreadPoolExecutor(1) as thread:  # our caller may be in an event loop
        loop = asyncio.new_event_loop()
        running = loop.create_task(work)
        try:
            return thread.submit(loop.run_until_complete, running).result()
        finally:
            loop.call_soon_threadsafe(running.cancel)
            thread.submit(loop.close)


def _observe_supplied(
    task: Task, copy: Path, listing: TreeListing, names: Collection[str]
) -> tuple[Task, Observed]:
    seen = _observe(task, copy, listing, names)
    if seen.failed and (supplied := with_build_requirements(task, copy)):
        return supplied, _observe(supplied, copy, listing, names)
    return task, seen


def _settle(task: Task, copy: Path, listing: TreeListing) -> Task:
    """Trace the commands, and take out of the copy the ignored files that none of them reads."""
    assert task.checkout
    origin, files, sources = task.checkout.root, set(listing.files), task.checkout.manifest.sources
    task, seen = _observe_supplied(task, copy, listing, COMMANDS)
    named = {name: _named(task, name, files) for name in COMMANDS}
    ordinary = seen.read_by(*_ORDINARY).union(*(named[name] for name in _ORDINARY), task.files)
    held_out = ((seen.read_by("holdout") | named["holdout"]) & files) - ordinary
    held_out |= {name for name in files & listing.ignored if source_of(name) in held_out}
    if task.settings.repository.holdout:  # it may name the held-out command
        held_out |= ({"cladist.toml"} & files) - ordinary
    if seen.reads:
        _drop_unread(
            with_manifest(task, outside=fewer(seen.opened)),
            copy,
            listing,
            seen,
            ordinary | held_out,
        )
    else:
        task = _without_untraced(task, copy, listing, ordinary | held_out)
    if held_out:
        git.start_repository(origin, copy, files - held_out)

    def unchanging(*names: str) -> tuple[str, ...]:
        paths = seen.read_by(*names).union(*(named[name] for name in names)) & files
        paths -= {*task.files, *seen.written, *listing.ignored}
        return tuple(sorted(paths))

    frozen, habits = unchanging(*COMMANDS), seen.habits.get("benchmark", {})
    timed = seen.read_by("build", "benchmark")
    sources = tuple(
        it for it in sources if it not in held_out and _may_change(it, copy, seen, timed)
    )
    task = with_manifest(
        task,
        frozen=frozen,
        printed=tuple(habits.get("names", ())),
        sources=sources,
        timed=tuple(it for it in (*sources, *task.files) if it in timed),
        suite=habits.get("suite"),
        benchmark=tuple(it for it in unchanging("build", "benchmark") if it.endswith(_SOURCES)),
        held_out=tuple(sorted(held_out)),
        outside=fewer(seen.opened),
        held_out_elsewhere=tuple(sorted(seen.held_out_elsewhere())),
        unused=_unused(task, seen),
    )
    hidden = held_out | (named["holdout"] - named["benchmark"] - task.files.keys())
    task = task.model_copy(update={"context": without_files(task.context, hidden)})
    return _with_options(task, habits=seen.habits, frozen=list(frozen))


def _may_change(path: str, copy: Path, seen: Observed, timed: Collection[str]) -> bool:
    """Leave out what nothing builds, what a command writes, and the tests' own helpers."""
    if path in seen.written or path in timed or not seen.reads:
        return path not in seen.written
    in_package = (copy / path).with_name("__init__.py").exists()
    if path in seen.read_by("test"):
        return in_package or not path.endswith(".py")
    return is_interpreted(path)


def _drop_unread(
    task: Task, copy: Path, listing: TreeListing, seen: Observed, read: Collection[str]
) -> None:
    """Remove the ignored files that nothing read. A build folder in use stays whole."""
    used = [top for top in listing.configured if any(it.startswith(f"{top}/") for it in read)]
    asked = (os.path.normpath(path) for path in task.settings.sandbox.read)
    kept = tuple(f"{name}/" for name in (*used, *asked))
    dropped = {}
    for name in listing.ignored:
        path = copy / name
        if not (name in read or f"{name}/".startswith(kept) or path.is_symlink()) and path.exists():
            dropped[path] = path.stat()
            path.unlink()
    if seen.failed or all(path.suffix == ".pyc" for path in dropped):
        return
    # A command may look for a file without reading it. It then gets one with nothing but zeros.
    if _observe(task, copy, listing, _ORDINARY).failed:
        for path, was in dropped.items():
            path.touch()
            os.truncate(path, was.st_size)
            os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))


def _without_build_folders(task: Task, copy: Path, listing: TreeListing) -> Task:
    """In a copy at another path, they would build the user's sources and not the candidate's."""
    for name in listing.configured:
        shutil.rmtree(copy / name, ignore_errors=True)
    notices = [
        f"{name}/ is tied to its path, which only the full tier can give it, so it is not copied. "
        "--build has to configure it anew."
        for name in listing.configured
    ]
    return task.model_copy(update={"notices": (*task.notices, *notices)})


def _without_untraced(task: Task, copy: Path, listing: TreeListing, named: Collection[str]) -> Task:
    """Where commands cannot be traced, keep no ignored file that they do not name."""
    left_out = sorted(name for name in listing.ignored if name not in named)
    for name in left_out:
        folders.remove_file(f"{copy}/{name}")
    notice = "Files that Git ignores are not copied. repository.link names those that are needed."
    return task.model_copy(update={"notices": (*task.notices, notice)}) if left_out else task


def _named(task: Task, name: str, files: Collection[str]) -> set[str]:
    words = commands.words_of(getattr(task.settings.repository, name))
    return set(commands.named_files(words, files))


def _unused(task: Task, seen: Observed) -> tuple[str, ...]:
    """Return the files that nothing reads, unless a folder merely has them among others."""
    if not seen.reads or seen.failed:
        return ()
    unread = [name for name in task.files if name not in seen.read_by(*COMMANDS)]
    built = {Path(name).suffix for name in task.files if name not in unread}
    entries = [os.path.normpath(it.partition(":")[0]) for it in task.settings.repository.evolve]
    return tuple(
        name
        for name in unread
        if any(f"/{entry}".endswith(f"/{name}") for entry in entries)
        or (name.endswith(_COMPILED) and Path(name).suffix not in built)
    )


def _with_options(task: Task, **options: object) -> Task:
    changes = {"params": {"_adapter": options}}
    return task.with_settings(task.settings.updated(changes, "the repository"))


def _copy(origin: Path, copy: Path, listing: TreeListing, files: Collection[str]) -> None:
    try:
        for name in ["", *listing.folders]:
            (copy / name).mkdir(exist_ok=True)
        for name in listing.linked:
            _link_in_place(origin, origin / name, copy / name)
        for name in files:
            source = origin / name
            if source.is_symlink():
                (copy / name).unlink(missing_ok=True)
                (copy / name).symlink_to(_link_target(origin, source))
            elif os.access(source, os.R_OK):
                shutil.copy2(source, copy / name)
    except OSError as error:
        raise InputError(f"Cannot copy {origin} to {copy}: {error}.") from None


def _link_in_place(origin: Path, source: Path, place: Path) -> None:
    """Link to installed packages. One that is the repository's own leads to the copy instead."""
    packages = source.name == "node_modules" or source.name.startswith("@")
    if packages and source.is_dir() and not source.is_symlink():
        place.mkdir()
        for entry in source.iterdir():
            _link_in_place(origin, entry, place / entry.name)
    elif source.is_symlink() and "node_modules" in source.parts:
        place.symlink_to(_link_target(origin, source))
    else:
        place.symlink_to(source)


def _link_target(origin: Path, link: Path) -> str:
    """Keep a link inside the copy if it leads into the tree, and else let it lead where it did."""
    target = os.path.realpath(link)
    return os.path.relpath(target, link.parent) if Path(target).is_relative_to(origin) else target
