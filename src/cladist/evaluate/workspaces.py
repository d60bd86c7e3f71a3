"""Workspaces for those who run commands of their own choosing, such as an agent."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cladist.core.errors import EvaluatorFault, InputError
from cladist.core.task import Task
from cladist.evaluate.launch import Launch, plan_launch
from cladist.evaluate.sanitizer import Sanitizer, looks_secret
from cladist.evaluate.warm_parent import Lost, WarmParent
from cladist.sandbox.denials import explain_denial
from cladist.sandbox.supervisor import Trace
from cladist.sandbox.timing_lock import TimingLock

Files = Mapping[str, str | None]
"""Texts by path, as they are saved. None deletes a file."""

_KEPT_OPEN = 8
_MOST_CHANGED_FILES = 200
_LONGEST_CHANGED_FILE = 2**20


@dataclass(frozen=True, slots=True)
class CommandResult:
    exit_code: int
    output: str
    """Its two streams together, cut in the middle if long, and what stopped it, if a limit did."""
    trace: Trace | None = None
    folder: str = ""


class RemoteWorkspace:
    """The harness's side of a ``sandbox.Workspace``.

    A path that cannot be used raises InputError. If its processes die, or a call is cancelled,
    later calls raise EvaluatorFault.
    """

    def __init__(
        self, parent: WarmParent, files: Files, lock: TimingLock, sanitizer: Sanitizer
    ) -> None:
        self._parent, self._files, self._timing_lock = parent, dict(files), lock
        self._sanitizer, self._turn = sanitizer, asyncio.Lock()

    @property
    def lost(self) -> bool:
        return self._parent.lost

    async def call(self, method: str, **arguments: Any) -> Any:
        """Call a method of the ``Workspace``, while nothing is being timed."""
        async with self._turn:
            try:
                await self._timing_lock.share(self)
                self._parent.send(0, [method, arguments])
                reply = await self._parent.receive(0, arguments.get("timeout_s"))
            except Lost as error:
                raise EvaluatorFault(f"The workspace's own process has ended. {error}") from None
            except asyncio.CancelledError:
                await self.close()
                raise
            finally:
                self._timing_lock.leave(self)
        if "error" in reply:
            raise InputError(reply["error"])
        return reply["value"]

    async def write(self, files: Files) -> None:
        await self.call("write", files=dict(files))

    async def read(self, path: str) -> bytes:
        data: bytes = await self.call("read", name=path)
        return data

    async def run(self, command: str, timeout_s: float, *, traced: bool = False) -> CommandResult:
        """Run a command in ``/bin/sh``. No process that it starts outlives it."""
        ending = await self.call("run", command=command, timeout_s=timeout_s, traced=traced)
        return self._result(ending)

    async def shell(
        self, files: Files, command: str, timeout_s: float
    ) -> tuple[CommandResult, list[str]]:
        """Write files and run a command, in one exchange. Also name the files that it changed."""
        ending = await self.call("shell", files=dict(files), command=command, timeout_s=timeout_s)
        return self._result(ending), ending["changed"]

    def _result(self, ending: Any) -> CommandResult:
        lines = [self._sanitizer.clean(ending["output"].decode(errors="replace")), ending["limit"]]
        if ending["code"]:
            confined = self._parent.tier != "none"
            lines += [advice for _, advice in explain_denial(lines[0], confined=confined)]
        output = "\n".join(filter(None, lines))
        return CommandResult(ending["code"], output, ending["trace"], ending["folder"])

    async def changes(self) -> list[str]:
        """Return the files that were written, added or deleted since the last reset."""
        names: list[str] = await self.call("changes")
        return names

    async def reset(self, files: Files | None = None) -> None:
        """Undo everything, and go back to the files with which it was opened, or to these."""
        self._files = self._files if files is None else dict(files)
        await self.call("reset")
        await self.write(self._files)
        await self.call("mark")

    async def close(self) -> None:
        await self._parent.close()


class Workspaces:
    """Opens a task's workspaces. Each has processes of its own, and ends with them."""

    def __init__(
        self, task: Task, private: Sequence[Path], timing_lock: TimingLock, *, trusted: bool = False
    ) -> None:
        """``trusted`` commands are the user's own, and get all that the task's settings allow."""
        self._task, self._private, self._timing_lock = task, private, timing_lock
        self._trusted = trusted
        self._idle: dict[str, tuple[RemoteWorkspace, Files]] = {}
        self._latest: WarmParent | None = None

    def _launch(self) -> Launch:
        launch = plan_launch(self._task, self._private).with_setup(shell=True)
        if self._trusted:
            return launch
        if launch.in_container and not self._task.checkout:
            launch = launch.with_setup(tiers=["base"])  # or the evaluator, mounted there, is open
        elif not launch.in_container:
            env = {name: it for name, it in launch.env.items() if not looks_secret(name, it)}
            launch = replace(launch, env=env)
        # What a folder's settings open is for its evaluator, and may be the answers.
        read = launch.setup.read if self._task.checkout else []
        return launch.with_setup(read=read, write=[], network=False)

    async def _start(self, files: Files, *, built: bool = True) -> RemoteWorkspace:
        parent = self._latest = await WarmParent.open(self._launch(), {})
        sanitizer, setup = Sanitizer(self._task.settings), parent.launch.setup
        workspace = RemoteWorkspace(parent, files, self._timing_lock, sanitizer)
        try:
            if built:
                await workspace.call("prime", commands=setup.first_build, timeout_s=setup.timeout_s)
                await workspace.reset()
        except BaseException:
            await workspace.close()
            raise
        return workspace

    @asynccontextmanager
    async def open(self, files: Files, *, built: bool = True) -> AsyncIterator[RemoteWorkspace]:
        """Without ``built``, nothing has been run in it, and it is ready only after a reset."""
        workspace = await self._start(files, built=built)
        try:
            yield workspace
        finally:
            await workspace.close()

    async def shell(
        self, key: str, files: Files, command: str, timeout_s: float
    ) -> tuple[int, str, dict[str, str | None]]:
        async with self._lasting(key, files) as workspace:
            done, names = await workspace.shell(files, command, timeout_s)
            changed = await _texts(workspace, names, files)
        return done.exit_code, done.output, changed

    async def read(self, key: str, files: Files, path: str) -> str:
        async with self._lasting(key, files) as workspace:
            await workspace.write(files)
            try:
                return (await workspace.read(path))[:_LONGEST_CHANGED_FILE].decode(errors="replace")
            except InputError as error:
                missing = error  # the workspace is still sound
        raise missing

    @asynccontextmanager
    async def _lasting(self, key: str, files: Files) -> AsyncIterator[RemoteWorkspace]:
        workspace, had = self._idle.pop(key, (None, {}))
        if workspace and workspace.lost:
            await workspace.close()
        if workspace is None or workspace.lost:
            workspace, had = await self._start(files), {}
        try:
            if had.keys() - files.keys():
                await workspace.reset(files)
            yield workspace
        except BaseException:
            await workspace.close()
            raise
        if other := self._idle.pop(key, None):  # the same key was in use twice at once
            await other[0].close()
        self._idle[key] = workspace, dict.fromkeys(files)
        while len(self._idle) > _KEPT_OPEN:
            await self._idle.pop(next(iter(self._idle)))[0].close()

    async def clear_full_disk(self, *, said_full: bool) -> bool:
        """Tell whether the disk was full, and close the workspaces if so.

        Raise EvaluatorFault if it is full even without their files.
        """
        if not (self._latest and (said_full or self._latest.full_disk())):
            return False
        try:
            await self._timing_lock.hold(who := object())
            await self.aclose()
            self._latest.require_room()
        finally:
            self._timing_lock.leave(who)
        return True

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.popitem()[1][0].close()


async def _texts(workspace: RemoteWorkspace, names: list[str], own: Files) -> dict[str, str | None]:
    """Read the changed text files, the program's own first, and those nearest the top next."""
    texts: dict[str, str | None] = {}
    names.sort(key=lambda name: (name not in own, name.count("/")))
    for name in names[:_MOST_CHANGED_FILES]:
        if not await workspace.call("exists", name=name):
            texts[name] = None
            continue
        with suppress(InputError, UnicodeError):  # a link, or what a build has made
            data = await workspace.read(name)
            if b"\0" not in data and len(data) <= _LONGEST_CHANGED_FILE:
                texts[name] = data.decode()
    return {name: text for name, text in texts.items() if name not in own or own[name] != text}
