"""Runs a repository's own commands once, in the sandbox, to see which files each of them reads."""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from cladist.core.home import home as cladist_home
from cladist.core.settings.repository import COMMANDS
from cladist.core.task import Task
from cladist.evaluate.child import workloads
from cladist.evaluate.child.score_lines import GUARD, WORK, read_habits
from cladist.evaluate.task_files import is_users_file, opened
from cladist.evaluate.workspaces import RemoteWorkspace, Workspaces
from cladist.sandbox import folders
from cladist.sandbox.timing_lock import TimingLock
from cladist.sandbox.toolchains import is_credential
from cladist.sandbox.tree import keeping_hook
from cladist.source.editable import is_interpreted
from cladist.tasks.repository.commands import words_of

_LEAST_WORK_S, _SHORT_S = 0.003, 1
"""With less work than the first, it is start-up itself that the benchmark measures."""
_MOST_TRIES = 4
_MOST_OUTSIDE = 20_000


@dataclass
class Observed:
    reads: dict[str, set[str]] = field(default_factory=dict)
    """By command, the paths in the repository. A command that could not be traced has none."""
    failed: set[str] = field(default_factory=set)
    habits: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What each benchmark prints of itself."""
    outside: dict[str, set[str]] = field(default_factory=dict)
    """By command, the absolute paths of the data that it read in place."""
    opened: set[str] = field(default_factory=set)
    """Those of them that no setting had named."""
    written: set[str] = field(default_factory=set)
    at_own_path: bool = False

    def held_out_elsewhere(self) -> set[str]:
        others = (paths for name, paths in self.outside.items() if name != "holdout")
        return set(filter(os.path.isfile, self.outside.get("holdout", set()).difference(*others)))

    def read_by(self, *commands: str) -> set[str]:
        return {path for name in commands for path in self.reads.get(name, ())}


async def observe(task: Task, links: Iterable[str], names: Collection[str] = COMMANDS) -> Observed:
    """Trace the commands. If they are refused data elsewhere, open it and trace them again."""
    assert task.checkout
    origin, manifest = task.checkout.root, task.checkout.manifest
    allowed = {*manifest.outside, *_openable(links, origin)}
    # A build reads only what looks new.
    further = [it for it in manifest.sources if manifest.open and not is_interpreted(it)]
    touched = {path: task.original(path) for path in (*further, *task.files)}
    for _ in range(_MOST_TRIES):
        seen, refused = Observed(), set[str]()
        trial = with_manifest(task, outside=fewer(allowed), held_out_elsewhere=())
        async with Workspaces(trial, (), TimingLock(), trusted=True).open(
            {}, built=False
        ) as workspace:
            await workspace.call("reset", held_out=True)
            await workspace.call("write", files=touched, touch=True)
            await workspace.call("mark")
            seen.at_own_path = (await workspace.run("true", 60)).folder == str(origin)
            for name in names:
                if command := getattr(task.settings.repository, name):
                    refused |= await _trace(task, workspace, name, command, seen)
            seen.written = set(await workspace.changes())
        wanted = _openable(refused, origin) - allowed
        allowed |= wanted
        if not wanted:
            break
        # Its neighbours are likely to be next. Only those that are read will stay open.
        near = {str(Path(path).parent) for path in wanted} if seen.failed else set()
        allowed |= _openable(near, origin)
    given = [*manifest.outside, *task.settings.sandbox.read, *task.settings.repository.link]
    tops = tuple(f"{(origin / Path(path).expanduser()).resolve()}/" for path in given)
    for name, paths in seen.outside.items():
        paths |= {f"{origin}/{path}" for path in seen.reads[name] if seen.at_own_path}
        seen.outside[name] = {it for it in paths if it in allowed or f"{it}/".startswith(tops)}
    seen.opened = {path for paths in seen.outside.values() for path in paths if path in allowed}
    return seen


async def _trace(
    task: Task, workspace: RemoteWorkspace, name: str, command: str, seen: Observed
) -> set[str]:
    """Add one command's doings, and return the paths that it was refused."""
    assert task.checkout
    is_benchmark, command = name in ("benchmark", "holdout"), keeping_hook(command)
    if is_benchmark:  # its two streams must stay apart
        errors = '"$TMPDIR/.cladist-errors"'
        command = f"export CLADIST_GUARD=1 CLADIST_STARTUP='*'; ({command}\n) 2>{errors}; code=$?; "
        command += f"echo; grep -aE '^cladist-(guard|work):' {errors}; exit $code"
    done = await workspace.call(
        "run", command=command, timeout_s=task.settings.evaluation.timeout, traced=True
    )
    seen.failed |= {name} if done["code"] else set()
    if is_benchmark and not done["code"]:
        output = done["output"].decode(errors="replace")
        seen.habits[name] = _habits(getattr(task.settings.repository, name), output)
    if not (trace := done["trace"]):
        return set()
    top, paths = f"{done['folder']}/", opened([trace]) | {*trace["read"]}
    seen.reads[name] = {path.removeprefix(top) for path in paths if path.startswith(top)}
    seen.reads[name] |= {source_of(path) for path in seen.reads[name]}
    seen.outside[name] = {path for path in paths if not path.startswith(top)}
    return {*trace["not_read"]}


def _habits(command: str, output: str) -> dict[str, Any]:
    """Return how the benchmark's time is to be taken."""
    stdout = WORK.sub("", GUARD.sub("", output))
    habits = read_habits(stdout, output)
    if not habits["names"] and (suite := workloads.suite_of(stdout)):
        return habits | {"suite": suite}
    words, ends = words_of(re.sub(r"^(cd [^&;|]+&& *)+", "", command)), WORK.findall(output)
    program = next((word for word in words if "=" not in word), "")
    one_python = re.search(r"(python[\d.]*|pytest|\.py)$", program) and not {
        "&&",
        ";",
        "|",
        "&",
    } & {*words}
    if one_python and len(ends) == 1 and _LEAST_WORK_S < float(ends[0][0]) < _SHORT_S:
        habits["libraries"] = ends[0][1] or ","
    return habits


def source_of(name: str) -> str:
    folder, cached, module = name.rpartition("__pycache__/")
    return f"{folder}{module.partition('.')[0]}.py" if cached else name


def _openable(paths: Iterable[str], origin: Path) -> set[str]:
    """Return the user's files at or under these paths, without any credential."""
    home, found = Path.home().resolve(), set[str]()
    for path in map(Path, paths):
        above = origin.is_relative_to(path) or home.is_relative_to(path) or len(path.parts) < 3
        if above or path.is_relative_to(origin) or not is_users_file(f"{path}/", str(home)):
            continue
        below = (Path(top, name) for top, _, names in os.walk(path) for name in names)
        found |= {
            str(file)
            for file in islice([path] if os.path.isfile(path) else below, _MOST_OUTSIDE)  # noqa: PTH113
            if not (file.is_symlink() or is_credential(file, home) or _is_ours(file))
        }
    return found


def _is_ours(file: Path) -> bool:
    return file.is_relative_to(cladist_home().resolve())


def fewer(files: Collection[str]) -> tuple[str, ...]:
    """Name a folder in place of its files, where they are all here. Listing it then works too."""
    paths = set(files)
    for folder in sorted({Path(path).parent for path in files}, key=lambda it: -len(it.parts)):
        inside = {entry.path for entry in folders.entries(str(folder))}
        if inside and inside <= paths:
            paths = paths - inside | {str(folder)}
    return tuple(sorted(paths))


def with_manifest(task: Task, **changes: object) -> Task:
    assert task.checkout
    manifest = task.checkout.manifest.model_copy(update=changes)
    return task.model_copy(
        update={"checkout": task.checkout.model_copy(update={"manifest": manifest})}
    )
