"""Evaluates candidates on this machine, each in confined processes of its own."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from cladist.core.constructions import on_found
from cladist.core.errors import EvaluatorFault, InputError
from cladist.core.evaluation import Command, CommandOutput, Evaluation, Gate, Job, Purpose
from cladist.core.scoring import failure
from cladist.core.task import Task
from cladist.evaluate.audit import Auditor
from cladist.evaluate.child.messages import Order
from cladist.evaluate.launch import plan_launch
from cladist.evaluate.report import batch_scores, constructions_in, read_report
from cladist.evaluate.repository import RepositoryJudge
from cladist.evaluate.sanitizer import Sanitizer
from cladist.evaluate.task_files import TaskFiles, opened, refusals
from cladist.evaluate.warm_parent import Lost, WarmParent
from cladist.evaluate.workspaces import Workspaces
from cladist.sandbox.supervisor import Trace
from cladist.sandbox.timing_lock import TimingLock
from cladist.source.blocks import find_blocks

_RETRIES = 2
_FEW_OPENS = 100
"""Tracing slows each opening of a file. With no more than these, its score can stand."""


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
        self._task, launch = task, plan_launch(task, private)
        self._launches = {False: launch}
        """How to start the warm parent, and under True another that may read held-out files."""
        if task.checkout and (elsewhere := task.checkout.manifest.held_out_elsewhere):
            self._launches[True] = launch.opening(elsewhere)
        self._parents: dict[bool, WarmParent] = {}
        self._sanitizer = Sanitizer(task.settings)
        self.timing_lock = TimingLock()
        self._auditor = Auditor(task, self._run)
        workspaces = Workspaces(task, private, self.timing_lock, trusted=True)
        run = partial(self._run, checks={})
        self._judge = RepositoryJudge(task, run, workspaces) if task.checkout else None
        self._files = TaskFiles(task, launch.setup)
        self._traces: dict[bool, list[Trace]] = {}
        """What the initial program opened, by whether the evaluation was a held-out one."""
        self._busy: set[int] = set()
        self._restarting, self._retrying = asyncio.Lock(), asyncio.Lock()
        self._comparing, self._withholding = asyncio.Lock(), asyncio.Lock()
        self._held_out: list[str] | None = None

    async def start(self) -> None:
        parent = await self._open(held_out=False)
        self.sandbox, self.has_holdout = parent.tier, parent.has_holdout
        self._takes_path = parent.takes_path

    async def _open(self, *, held_out: bool) -> WarmParent:
        parent = await WarmParent.open(self._launches[held_out], self._task.settings.params)
        self._parents[held_out], self._launches[held_out] = parent, parent.launch
        return parent

    async def close(self) -> None:
        for parent in self._parents.values():
            await parent.close()
        if self._judge:
            await self._judge.close()

    async def evaluate(self, job: Job) -> Evaluation:
        """Return a result for any candidate, however bad. Cancelling kills its processes.

        Raise EvaluatorFault if the task has changed, or if the machine or the harness is at fault.
        """
        if job.command:
            return await self._try_batch(job, job.command)
        if self._judge:
            return await self._judge.evaluate(job)
        if not self._takes_path:
            return await self._run(job, {})
        if job.files != self._task.files:
            await self.held_out_files()
        return await self._auditor.evaluate(job)

    async def _try_batch(self, job: Job, batch: Command) -> Evaluation:
        """Score tuning trials in one process. Try none where each would need its own."""
        none = Evaluation(output=CommandOutput(0, ""))
        has_suites = self._launches[False].setup.has_suites
        if self._judge or job.isolated or has_suites or not self._takes_path:
            return none
        await self.held_out_files()
        files = {path: text for path, text in batch.files.items() if text is not None}
        variants = [self._task.as_saved(each) for each in batch.variants]
        with suppress(InputError, Lost):  # the trial that is then measured alone will say why
            order = replace(self._order(replace(job, files=files)), variants=variants)
            return (await self._attempt(order))[0]
        return none

    async def can_isolate(self) -> bool:
        """Tell whether an isolated job keeps the candidate from the evaluator and its data."""
        return not self._takes_path or await self._auditor.can_isolate()

    def refusals(self) -> list[str]:
        """Say what the sandbox refused the initial program, even if nothing showed the error."""
        return refusals(self._all_traces(), self._launches[False].setup)

    def fingerprints(self) -> dict[str, str]:
        """Return those of the files that the evaluator has been found to use."""
        return self._files.fingerprints(self._all_traces())

    def _all_traces(self) -> list[Trace]:
        return [trace for each in self._traces.values() for trace in each]

    async def held_out_files(self) -> list[str]:
        """Return the files that only ``holdout()`` reads, and close them to all else from now."""
        async with self._withholding:
            if self._held_out is None:
                self._held_out = await self._withhold() if self.has_holdout else []
        return self._held_out

    async def _withhold(self) -> list[str]:
        if self._task.checkout:
            return []
        for purpose, seed in ((Purpose.FIRST, 0), (Purpose.HOLDOUT, 1)):
            if (purpose is Purpose.HOLDOUT) not in self._traces:
                await self._run(Job(self._task.files, purpose, seed), {})
        usual, held = (opened(self._traces[each]) for each in (False, True))
        paths = sorted(filter(self._files.is_data, (held | self._files.for_holdout()) - usual))
        if paths and self._takes_path:  # in the other form, no candidate reads the task's files
            launch = self._launches[True] = self._launches[False]
            self._launches[False] = launch.with_setup(private=[*launch.setup.private, *paths])
            self._parents[True] = self._parents.pop(False)
        return paths

    async def _run(self, job: Job, checks: dict[str, Any]) -> Evaluation:
        try:
            order = replace(self._order(job), audit=job.purpose is Purpose.AUDIT, checks=checks)
        except InputError as error:
            return failure(Gate.VALIDATION, str(error))
        is_initial = job.files == self._task.files and not (self._task.checkout or job.assignment)
        if is_initial and order.holdout not in self._traces:
            evaluation, traces = await self._persist(replace(order, traced=True))
            self._traces[order.holdout] = traces
            if len(opened(traces)) <= _FEW_OPENS or not evaluation.correct:
                await self._rule_out_changes()
                return evaluation
        evaluation, _ = await self._persist(order)
        await self._rule_out_changes(hurry=evaluation.correct and job.purpose is Purpose.FIRST)
        return evaluation

    def _order(self, job: Job) -> Order:
        initial = self._task.files
        main = next(iter(initial))
        files = dict(sorted(job.files.items(), key=lambda item: item[0] != main))
        _check_paths(files)
        checked = {}
        for path in (path for path in files if path.endswith(".py")):
            lines = _block_lines(files[path], with_markers=not self._task.has_our_markers(path))
            if lines or path == main or files[path] != initial.get(path):
                checked[path] = lines
        files = self._task.as_saved(files)
        holdout = job.purpose is Purpose.HOLDOUT
        order = Order(files, checked, holdout, job.seed, job.objective, dict(job.carried))
        assignment = asdict(job.assignment) if job.assignment else {}
        limits = self._task.settings.evaluation
        return replace(
            order, assignment=assignment, allowance_s=limits.allowance_s, may_improve=limits.improve
        )

    async def _rule_out_changes(self, *, hurry: bool = False) -> None:
        """Raise EvaluatorFault if a file that the evaluator uses is not what it was."""
        if not (changed := self._files.changes(hurry=hurry)):
            return
        async with self._comparing:
            if not self._traces and not self._files.named(changed):
                initial = replace(self._order(Job(self._task.files)), traced=True)
                self._traces[False] = (await self._persist(initial))[1]
            self._files.judge(changed, self._all_traces())

    async def _persist(self, order: Order) -> tuple[Evaluation, list[Trace]]:
        """Evaluate, again if the harness's own processes die."""
        with suppress(Lost):
            return await self._attempt(order)
        # One at a time, so that a candidate that is the cause takes no other down with it.
        async with self._retrying:
            for _ in range(_RETRIES):
                try:
                    return await self._attempt(order)
                except Lost as error:
                    reason = f"The harness's own process died each time it ran this. {error}"
            try:
                await self._attempt(self._order(Job(self._task.files)))
            except Lost as error:
                self._files.judge(self._files.changes(), [])
                raise EvaluatorFault(
                    f"The harness's own process dies, even with the initial program. {error}"
                ) from None
        return failure(Gate.EVALUATION, self._sanitizer.line(reason)), []

    async def _parent_for(self, order: Order) -> WarmParent:
        held_out = order.holdout and True in self._launches
        async with self._restarting:
            parent = self._parents.get(held_out)
            if parent and not parent.lost:
                return parent
            if parent:
                await parent.close()
            self._files.judge(self._files.named(self._files.changes()), [])
            try:
                return await self._open(held_out=held_out)
            except InputError as error:
                raise EvaluatorFault(f"The evaluator could not be started again. {error}") from None

    async def _attempt(self, order: Order) -> tuple[Evaluation, list[Trace]]:
        await self.timing_lock.share(who := object())
        slot = next(number for number in count() if number not in self._busy)
        self._busy.add(slot)
        try:
            parent = await self._parent_for(order)
            try:
                ending = await self._converse(parent, slot, order, who)
                if ending["slept"]:  # the evaluator's own clocks and limits have run on
                    await self.timing_lock.share(who)
                    ending = await self._converse(parent, slot, order, who)
            except Lost:
                await self._rule_out_full_disk(parent, who)
                raise
            if order.variants:
                return Evaluation(output=CommandOutput(0, "", scores=batch_scores(ending))), []
            evaluation = read_report(ending, self._sanitizer, confined=self.sandbox != "none")
            if evaluation.error is not None:
                await self._rule_out_full_disk(parent, who)
            return evaluation, ending["traces"]
        finally:
            self._busy.remove(slot)
            self.timing_lock.leave(who)

    async def _rule_out_full_disk(self, parent: WarmParent, who: object) -> None:
        """Raise EvaluatorFault if the disk is full, or Lost if candidates had filled it."""
        if not parent.full_disk():
            return
        await self.timing_lock.hold(who)
        await parent.close()
        parent.require_room()
        raise Lost("The disk was full until the candidates' files were removed.")

    async def _converse(self, parent: WarmParent, slot: int, order: Order, who: object) -> Any:
        parent.send(slot, vars(order))
        try:
            report = b""
            while isinstance(message := await parent.receive(slot), str | bytes):
                if isinstance(message, bytes):
                    report += message
                    if found := constructions_in(report, self._sanitizer):
                        on_found.get()(found)
                    continue
                await (self.timing_lock.hold if message == "quiet" else self.timing_lock.share)(who)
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
