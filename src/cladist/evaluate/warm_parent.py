"""Our side of the warm parent: starting it, talking to its watchdogs, and ending it."""

import asyncio
import os
import shutil
import signal
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cladist.core.errors import CladistError, EvaluatorFault, InputError
from cladist.evaluate.launch import Launch
from cladist.sandbox import folders, frames

_PATIENCE_S = _TICK_S = 10
_START_S = 120
"""The least time that starting may take, however short the limit for one candidate."""
_LEAST_FREE_BYTES = 2**20


class Lost(CladistError):
    """The warm parent has gone."""


class _Unforkable(Exception):
    """What the evaluator has loaded would not work in a fork."""


class WarmParent:
    tier: str
    has_holdout: bool
    takes_path: bool

    def __init__(self, launch: Launch) -> None:
        self.lost = False
        self.launch = launch
        self._inboxes: defaultdict[int, asyncio.Queue[Any]] = defaultdict(asyncio.Queue)
        self._tasks: list[asyncio.Task[None]] = []
        self._stderr = b""
        self._work: Path | None = None

    @classmethod
    async def open(cls, launch: Launch, params: Mapping[str, Any]) -> "WarmParent":
        """Start one. If it cannot be forked once loaded, each evaluation loads its own."""
        parent = cls(launch)
        try:
            await parent._start(params)
        except _Unforkable:
            return await cls.open(launch.with_setup(preload=False), params)
        return parent

    async def _start(self, params: Mapping[str, Any]) -> None:
        launch, pipe = self.launch, asyncio.subprocess.PIPE
        try:
            # A session of its own keeps the terminal's Ctrl-C away from it.
            self._process = await asyncio.create_subprocess_exec(
                *launch.command,
                env=launch.env,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            )
        except OSError as error:
            raise InputError(f"{launch.command[0]} cannot be run: {error.strerror}.") from None
        self._tasks.append(asyncio.create_task(self._keep_stderr()))
        limit_s = max(_START_S, launch.setup.timeout_s)
        try:
            try:
                async with asyncio.timeout(limit_s):
                    await self._greet(params)
            except BaseException:
                await self.close()
                raise
        except TimeoutError:
            raise InputError(
                f"Importing the evaluator took more than {limit_s:g} s. Raise --timeout."
            ) from None
        except (EOFError, frames.BadFrame):
            raise InputError(
                f"{launch.command[0]} stopped before the evaluator was loaded. "
                f"It must run Python 3.9 or later.\n{self.last_words}"
            ) from None
        self._tasks.append(asyncio.create_task(self._sort_mail()))

    async def _greet(self, params: Mapping[str, Any]) -> None:
        setup = self.launch.setup
        self._write(vars(setup), params)
        probe = await self._read()
        if not self.launch.in_container:
            self._work = Path(probe["work"])
        if probe["tier"] is None:
            await self.close()
            raise InputError(
                f"The {setup.tiers[0]} sandbox does not work on this machine. Set sandbox.tier and "
                f"CLADIST_SANDBOX to auto to use the best one that does.\n{self.last_words}"
            )
        loaded = await self._read()
        if "unforkable" in loaded:
            raise _Unforkable
        if "error" in loaded:
            raise InputError(loaded["error"])
        self.tier = "container" if self.launch.in_container else probe["tier"]
        self.has_holdout, self.takes_path = loaded["has_holdout"], loaded["takes_path"]

    @property
    def last_words(self) -> str:
        return self._stderr.decode(errors="replace").strip()

    def full_disk(self) -> Path | None:
        """Return the folder that holds the candidates' files, if its disk is full."""
        folder = self._work.parent if self._work else None
        return folder if folder and shutil.disk_usage(folder).free < _LEAST_FREE_BYTES else None

    def require_room(self) -> None:
        if folder := self.full_disk():
            raise EvaluatorFault(
                f"No space is left in {folder}, where candidates run. "
                "Free some, or set TMPDIR to a folder on another disk."
            )

    def send(self, slot: int, message: object) -> None:
        if not self.lost:
            self._write(slot, message)

    async def receive(self, slot: int, limit_s: float | None = None) -> Any:
        inbox, setup = self._inboxes[slot], self.launch.setup
        # Watchdogs keep the time. This is for a watchdog that has itself been stopped.
        commands = len(setup.thresholds) + len(setup.first_build) + 3
        message, ticks = None, (setup.timeout_s * commands + (limit_s or 0) + _START_S) / _TICK_S
        while ticks > 0 and not (self.lost and inbox.empty()):
            ticks -= 1  # a sleep of the machine, however long, costs one
            with suppress(TimeoutError):
                async with asyncio.timeout(_TICK_S):
                    message = await inbox.get()
                break
        if message is None:
            self.lost = True
            raise Lost(self.last_words)
        return message

    async def stop(self, slot: int) -> None:
        """End a slot's evaluation, and wait until its processes are gone."""
        self.send(slot, "stop")
        try:
            with suppress(Lost):
                async with asyncio.timeout(_PATIENCE_S):
                    while isinstance(await self.receive(slot), str | bytes):
                        pass
        except TimeoutError:
            self.lost = True  # or its result would go to the slot's next candidate
        except asyncio.CancelledError:
            self.lost = True
            raise

    def _write(self, *values: object) -> None:
        assert self._process.stdin
        self._process.stdin.write(b"".join(map(frames.encode, values)))

    async def _read(self) -> Any:
        assert self._process.stdout
        header = await self._process.stdout.readexactly(frames.HEADER_BYTES)
        body = await self._process.stdout.readexactly(frames.body_size(header))
        return frames.decode(header + body)

    async def _sort_mail(self) -> None:
        try:
            with suppress(EOFError):
                while True:
                    slot = await self._read()
                    self._inboxes[slot].put_nowait(await self._read())
        finally:
            self.lost = True
            for inbox in self._inboxes.values():
                inbox.put_nowait(None)

    async def _keep_stderr(self) -> None:
        assert self._process.stderr
        while chunk := await self._process.stderr.read(2**16):
            self._stderr = (self._stderr + chunk)[-2000:]

    async def close(self) -> None:
        """Close its input, at which it ends every process and removes its folders."""
        assert self._process.stdin
        self.lost = True
        if not self._process.stdin.is_closing():
            self._process.stdin.transport.abort()
        try:
            await asyncio.wait_for(self._process.wait(), _PATIENCE_S)
        except TimeoutError:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        await asyncio.wait(self._tasks, timeout=_PATIENCE_S)
        for task in self._tasks:
            task.cancel()
        if self._work and self._work.exists():  # the reaper was killed
            folders.remove(self._work)
