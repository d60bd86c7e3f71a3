"""Evaluates candidates on this machine, each in confined processes of its own."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from cladist.core.errors import InputError
from cladist.core.evaluation import Evaluation, Gate, Job, Purpose
from cladist.core.scoring import failure
from cladist.core.task import Task
from cladist.evaluate.audit import Auditor
from cladist.evaluate.child.messages import Order
from cladist.evaluate.launch import plan_launch
from cladist.evaluate.report import read_report
from cladist.evaluate.sanitizer import Sanitizer
from cladist.evaluate.warm_parent import Lost, WarmParent
from cladist.sandbox.timing_lock import TimingLock
from cladist.source.blocks import find_blocks

_RETRIES = 2


@asynccontextmanager
async def open_harness(task: Task, private: Sequence[Path] = ()) -> AsyncIterator["Harness"]:
    """Load the task's evaluator, or raise InputError. Nothing is left behind on exit.

    ``private`` names further files that stay unreadable wherever they are, such as a store.
    """
    harness = Harness(task, private)
    await harness.start()
    try:
        yield harness
    finally:
        await harness.close()


class Harness:
    sandbox: str
    has_holdout: bool

    def __init__(self, task: Task, private: Sequence[Path]) -> None:
        self._task, self._launch = task, plan_launch(task, private)
        self._sanitizer = Sanitizer(task.settings, self._launch.setup.root)
        self._timing_lock = TimingLock()
        self._auditor = Auditor(task, self._run)
        self._busy: set[int] = set()
        self._restarting, self._retrying = asyncio.Lock(), asyncio.Lock()

    async def start(self) -> None:
        parent = WarmParent(self._launch)
        await parent.start(self._task.settings.params)
        self._parent, self.sandbox, self.has_holdout = parent, parent.tier, parent.has_holdout

    async def close(self) -> None:
        await self._parent.close()

    async def evaluate(self, job: Job) -> Evaluation:
        """Return a result for any candidate, however bad. Cancelling kills its processes.

        Raise OSError if the disk is full, which is no candidate's fault.
        """
        return await (
            self._auditor.evaluate(job) if self._parent.takes_path else self._run(job, {})
        )

    async def can_isolate(self) -> bool:
        """Tell whether an isolated job keeps the candidate from the evaluator and its data."""
        return not self._parent.takes_path or await self._auditor.can_isolate()

    async def _run(self, job: Job, checks: dict[str, Any]) -> Evaluation:
        try:
            order = replace(self._order(job), audit=job.purpose is Purpose.AUDIT, checks=checks)
        except InputError as error:
            return failure(Gate.VALIDATION, str(error))
        with suppress(Lost):
            return await self._attempt(order)
        # One at a time, so that a candidate that is the cause takes no other down with it.
        async with self._retrying:
            for _ in range(_RETRIES):
                try:
                    return await self._attempt(order)
                except Lost as error:
                    reason = f"The harness's own process died each time it ran this. {error}"
        return failure(Gate.EVALUATION, self._sanitizer.line(reason))

    def _order(self, job: Job) -> Order:
        initial = self._task.files
        main = next(iter(initial))
        files = dict(sorted(job.files.items(), key=lambda item: item[0] != main))
        _check_paths(files)
        checked = {}
        for path in (path for path in files if path.endswith(".py")):
            lines = _block_lines(files[path], with_markers=path not in self._task.unmarked)
            if lines or path == main or files[path] != initial.get(path):
                checked[path] = lines
        files = self._task.as_saved(files)
        holdout = job.purpose is Purpose.HOLDOUT
        return Order(files, checked, holdout, job.seed, job.objective, dict(job.carried))

    async def _attempt(self, order: Order) -> Evaluation:
        await self._timing_lock.share(who := object())
        slot = next(number for number in count() if number not in self._busy)
        self._busy.add(slot)
        try:
            async with self._restarting:
                if self._parent.lost:
                    await self._parent.close()
                    await self.start()
            try:
                ending = await self._converse(self._parent, slot, order, who)
            except Lost:
                await self._rule_out_full_disk(who)
                raise
            evaluation = read_report(ending, self._sanitizer, confined=self.sandbox != "none")
            if evaluation.error is not None:
                await self._rule_out_full_disk(who)
            return evaluation
        finally:
            self._busy.remove(slot)
            self._timing_lock.leave(who)

    async def _rule_out_full_disk(self, who: object) -> None:
        """Raise OSError if the disk is full, or Lost if it was candidates that had filled it."""
        if not self._parent.full_disk():
            return
        await self._timing_lock.hold(who)
        await self._parent.close()
        if folder := self._parent.full_disk():
            raise OSError(
                f"No space is left in {folder}, where candidates run. "
                "Free some, or set TMPDIR to a folder on another disk."
            )
        raise Lost("The disk was full until the candidates' files were removed.")

    async def _converse(self, parent: WarmParent, slot: int, order: Order, who: object) -> Any:
        parent.send(slot, vars(order))
        try:
            while isinstance(message := await parent.receive(slot), str):
                await (self._timing_lock.hold if message == "quiet" else self._timing_lock.share)(
                    who
                )
                parent.send(slot, "go")
        except asyncio.CancelledError:
            await parent.stop(slot)
            raise
        return message


def _block_lines(text: str, *, with_markers: bool) -> list[list[int]]:
    """Return each block's first and last line number, in the file as the evaluator gets it."""
    lines = []
    for index, block in enumerate(find_blocks(text)):
        removed = 0 if with_markers else 2 * index + 1
        lines.append([block.start + 1 - removed, block.end - removed])
    return lines


def _check_paths(files: dict[str, str]) -> None:
    if not files:
        raise InputError("The program has no files.")
    for name in files:
        path = PurePosixPath(name)
        inside = path.parts and not path.is_absolute() and ".." not in path.parts
        if not inside or "\0" in name or any(str(folder) in files for folder in path.parents):
            raise InputError(f"{name!r} is not a file's path inside the program's folder.")
