"""Runs a version of a repository under watch, in a workspace of its own."""

import json
import shlex
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from cladist.core.errors import InputError
from cladist.core.task import Task
from cladist.evaluate.behaviour.compare import Record
from cladist.evaluate.child import workloads
from cladist.evaluate.workspaces import RemoteWorkspace, Workspaces
from cladist.sandbox.tree import keeping_hook
from cladist.source.editable import is_interpreted

_FOLDER = ".cladist-watch"
_TREE = "\u2302tree"
"""Stands for the workspace's path, which differs between workspaces outside the full tier."""
_START = "import sys; sys.path[0] = sys.argv[1]; import cladist_watch.__main__ as it; it.main()"
_LOADING_S = 60
_EFFECTS = ("code", "output", "files", "new", "watched")

Case = Mapping[str, Any]
"""An input that can be asked again. Only the original's processes make one."""


@dataclass(slots=True)
class Observation:
    calls: list[Record] = field(default_factory=list)
    code: int | None = None
    """None if the command did not end, or was not run."""
    output: str = ""
    errors: str = ""
    files: dict[str, Any] = field(default_factory=dict)
    new: list[str] = field(default_factory=list)
    """The files that were not there before, without what builds make."""
    inputs: list[Case] = field(default_factory=list)
    lines: set[tuple[str, int]] = field(default_factory=set)
    watched: bool = False
    """Whether any Python of the command started the recorder."""


class Observer:
    def __init__(self, task: Task, workspaces: Workspaces) -> None:
        assert task.checkout
        self._task, self._manifest, self._workspaces = task, task.checkout.manifest, workspaces
        self._stack = AsyncExitStack()
        self._workspace: RemoteWorkspace | None = None
        self._folder, self._compiled = "", False
        self._built: Mapping[str, str] | None = None

    async def close(self) -> None:
        await self._stack.aclose()

    async def keep(self, changed: Mapping[str, str]) -> None:
        """Load these files, unless they are built already. What commands have left may stay."""
        if changed != self._built or self._workspace is None or self._workspace.lost:
            await self.load(changed)

    async def load(self, changed: Mapping[str, str], *, build: bool = True) -> None:
        """Go back to the snapshot, and build it with these files as they are saved."""
        if self._workspace is None or self._workspace.lost:
            await self.close()
            self._workspace = await self._stack.enter_async_context(self._workspaces.open({}))
        self._built = None
        await self._workspace.call("reset")
        await self._workspace.write(changed)
        self._folder = (await self._shell("true"))["folder"]
        given, compiled = (
            self._task.settings.repository,
            [it for it in changed if not is_interpreted(it)],
        )
        self._compiled = not all(map(is_interpreted, [*changed, *self._task.files]))
        by_tests = not set(compiled) <= set(self._manifest.timed) and given.test
        if build and changed and (command := given.build or by_tests):
            await self._shell(command)
        self._built = changed if build else None

    async def _shell(self, command: str, timeout_s: float = 0) -> Any:
        assert self._workspace
        timeout_s = timeout_s or self._task.settings.evaluation.timeout
        return await self._workspace.call("run", command=command, timeout_s=timeout_s)

    async def shell(self, command: str) -> tuple[int, str]:
        done = await self._shell(command)
        return done["code"], done["output"].decode(errors="replace").replace(f"{self._folder}/", "")

    async def read(self, name: str) -> str:
        assert self._workspace
        with suppress(InputError):
            return (await self._workspace.read(name)).decode(errors="replace")
        return ""

    async def command(
        self, name: str, *, other: int = 0, recorded: bool = True, **order: Any
    ) -> Observation:
        """Run the benchmark or the tests. ``other`` varies what may vary from run to run."""
        command = keeping_hook(getattr(self._task.settings.repository, name))
        if name == "benchmark" and self._manifest.suite:
            command = workloads.prepared(self._manifest.suite, command)
        own_tmp = self._folder == str(self._task.folder)  # only the full tier has both
        usual: dict[str, Any] = {
            "wanted": None,
            "keep_inputs": False,
            "lines": {},
            "count_lines": False,
        }
        python = [it for it in {*self._manifest.sources, *self._task.files} if it.endswith(".py")]
        return await self._obey(
            usual
            | {"do": "effects", "command": command, "own_tmp": own_tmp, "slowed": bool(other)}
            | {"env": _hash_seed(other), "targets": self._manifest.targets}
            | {"sources": python if recorded else None}
            | {"warm_up": self._compiled and name == "benchmark"}
            | order
        )

    async def replay(self, cases: Sequence[Case], *, other: int = 0, **order: Any) -> Observation:
        usual: dict[str, Any] = {"do": "replay", "cases": cases, "make": None, "lines": {}}
        return await self._obey(usual | order, _hash_seed(other))

    async def _obey(self, order: Mapping[str, Any], env: Mapping[str, str] = {}) -> Observation:
        assert self._workspace
        folder, token = (json.dumps(it)[1:-1] for it in (self._folder, _TREE))
        await self._shell(f"rm -rf {_FOLDER}")
        await self._workspace.write({f"{_FOLDER}/order": json.dumps(order).replace(token, folder)})
        words = [
            "env",
            *map("=".join, env.items()),
            self._task.settings.evaluation.python or "python3",
        ]
        # Native code cannot be interrupted, so a replay needs a limit from outside as well.
        limit_s = 3 * order.get("seconds", self._task.settings.evaluation.timeout) + _LOADING_S
        done = await self._shell(f'{shlex.join([*words, "-c", _START])} "$CLADIST_HOOK"', limit_s)

        async def lines_of(name: str) -> list[dict[str, Any]]:
            found = []
            for line in (await self.read(f"{_FOLDER}/{name}")).replace(folder, token).split("\n"):
                with suppress(ValueError, RecursionError):  # a process may be killed as it writes
                    found.append(json.loads(line))
            return [it for it in found if isinstance(it, dict)]

        seen = Observation(errors=done["output"].decode(errors="replace"))
        for record in await lines_of("calls"):
            if record.get("function"):
                seen.calls.append(record)
            elif isinstance(lines := record.get("lines"), dict):
                seen.lines |= {(path, at) for path in lines for at in lines[path]}
        for it in await lines_of("effects"):
            seen = replace(seen, **{key: it[key] for key in _EFFECTS})
        seen.inputs = list(await lines_of("inputs")) if order.get("keep_inputs") else []
        return seen


def _hash_seed(other: int) -> dict[str, str]:
    return {"PYTHONHASHSEED": str(other)} if other else {}
