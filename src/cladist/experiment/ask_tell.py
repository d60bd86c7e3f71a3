"""``cladist.open_experiment_async``: an experiment that the user's own loop brings programs to."""

import asyncio
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any, Self, TypeVar, Unpack

from cladist.core.attempts import Brief, Proposal, Rejected
from cladist.core.errors import ExperimentEnded, InputError, NotFound
from cladist.core.experiment import Phase
from cladist.core.models import Reply
from cladist.core.settings import merge
from cladist.core.task import Task
from cladist.engine.control import HANDED_OVER
from cladist.engine.trials import Trials
from cladist.experiment.options import Options, Target, read_options, task_of
from cladist.experiment.outcomes import FINISHED, TrialOutcome, outcome_of
from cladist.experiment.running import PythonRun, control_of
from cladist.propose.model_edit import read_edit
from cladist.propose.outside import proposal_from
from cladist.propose.prompt import PromptBuilder
from cladist.report.export import export_rows
from cladist.report.words import stop_cause
from cladist.runner.prepare import Mends
from cladist.runner.result import Result
from cladist.source.editable import read_copy
from cladist.store.experiment_store import ExperimentStore

T = TypeVar("T")
_FIXED = ("seed", "objective", "params", "repository", "program")
"""The settings that an existing experiment keeps."""


@dataclass(frozen=True)
class Trial:
    """A program to build on. Tell what you made of it, at any time or never."""

    parent: str
    """The program's id."""
    score: float | None
    files: dict[str, str] = field(repr=False)
    _brief: Brief = field(repr=False)
    _prompts: PromptBuilder = field(repr=False, compare=False)

    @cached_property
    def prompt(self) -> str:
        """What a model would be asked. Its reply can be told as it is."""
        return self._prompts.build(self._brief, Random(repr(self._brief.plan))).text


def open_experiment_async(
    task: Target, score: Callable[..., Any] | None = None, **options: Unpack[Options]
) -> "AsyncOpenExperiment":
    """Like ``open_experiment``. Await it, or enter it with ``async with``."""
    return AsyncOpenExperiment(task, score, options)


class AsyncOpenExperiment:
    def __init__(
        self,
        target: Target,
        score: Callable[..., Any] | None,
        options: Options,
        *,
        own_loop: bool = False,
    ) -> None:
        self._target, self._score, self._options = target, score, options
        self._own_loop = own_loop
        self._trials, self._control = Trials(), control_of(options)

    async def _open(self) -> Self:
        changes, supplied = read_options("open_experiment", self._options)
        task = await asyncio.to_thread(task_of, self._target, self._score, changes)
        if not (changes.get("models") or task.settings.rubrics):  # none that a file names is paid
            changes = merge(changes, {"models": []})
            task = task.with_settings(task.settings.updated({"models": []}, "the models"))
        if not (task.settings.editors or "tune" in changes.get("search", ())):
            changes = merge(changes, {"search": {"tune": False}})  # the search is the user's own
            task = task.with_settings(task.settings.updated({"search": {"tune": False}}, "tune"))
        supplied = replace(supplied, trials=self._trials)
        run = self._run = PythonRun(self._options, supplied, self._control, own_loop=self._own_loop)
        begun = asyncio.get_running_loop().create_future()
        run.following.on_begin = lambda: begun.set_result(None)
        self._running = asyncio.create_task(self._start_or_resume(task, changes))
        try:
            await asyncio.wait([begun, self._running], return_when=asyncio.FIRST_COMPLETED)
            if not begun.done():
                await self._running
        except BaseException:
            self._running.cancel()
            await asyncio.wait([self._running])
            run.store.close()
            raise
        self._task = run.following.task
        self._prompts = PromptBuilder(self._task)
        self.name: str = self._records.experiment().nickname
        return self

    async def _start_or_resume(self, task: Task, changes: Mapping[str, Any]) -> Result:
        name, stored = self._options.get("name"), None
        with suppress(NotFound):
            stored = self._run.store.find(name).task() if name else None
        if name is None or stored is None:
            return await self._run.start(task)
        given = {key: changes[key] for key in _FIXED if key in changes}
        differs = stored.settings.updated(given, "the options") != stored.settings
        # A repository's experiment has its snapshot, whatever has become of the tree.
        if differs or (stored.files != task.files and not (stored.checkout and task.checkout)):
            raise InputError(
                f"{name} exists, and began with other {'settings' if differs else 'files'}. Choose "
                f"another name. To build on its best program, add start_from={name!r}."
            )
        others = {key: value for key, value in changes.items() if key not in _FIXED}
        mends = Mends(task.folder if task.folder != stored.folder else None)
        return await self._run.resume(name, others, mends)

    def __await__(self) -> Generator[Any, None, Self]:
        return self._open().__await__()

    async def __aenter__(self) -> Self:
        return await self._open()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def _records(self) -> ExperimentStore:
        assert self._run.following.records
        return self._run.following.records

    async def ask(self, parent: str | None = None) -> Trial:
        """Return the program that the search would build on, or the one with this id.

        Raise ``ExperimentEnded`` once a limit is reached.
        """
        records, brief = self._records, await self._answer(self._trials.ask())
        if parent is not None:
            brief = await records.run(self._brief_on, brief, parent)
        result, files = brief.parent.evaluation, self._task.as_saved(brief.parent.files)
        score = result.score if result and result.correct else None
        return Trial(f"{records.id}-{brief.parent.number}", score, files, brief, self._prompts)

    def _brief_on(self, brief: Brief, parent: str) -> Brief:
        records, number = self._records, str(parent).removeprefix(f"{self._records.id}-")
        is_number = number.isdecimal() and len(number) < 10
        if not is_number or records.history.entry(int(number)).phase is not Phase.COMPLETED:
            raise NotFound(f"{self.name} has no program {parent}. Its history has their ids.")
        plan = replace(brief.plan, parent=int(number), inspirations=(), detail={})
        return records.history.brief(plan, records.experiment())

    async def tell(
        self,
        trial: Trial,
        *,
        files: Mapping[str, str] | None = None,
        reply: str | None = None,
        description: str = "",
    ) -> TrialOutcome:
        """Store and evaluate the changed ``files``, or a model's ``reply`` to the prompt."""
        if not isinstance(trial, Trial):
            raise InputError("tell() takes a trial first: tell(experiment.ask(), files={...}).")
        records, brief, description = self._records, trial._brief, str(description or "")
        if not trial.parent.startswith(f"{records.id}-"):
            raise InputError(f"This trial belongs to another experiment than {self.name}.")
        result: Proposal | Rejected
        if files is not None and reply is None:
            result = proposal_from(self._task, brief.parent.files, files, description)
        elif files is None and isinstance(reply, str):
            result = read_edit(brief.parent.files, Reply(reply))
            result = replace(result, description=description or result.description)
        else:
            raise InputError("tell() takes either files={PATH: TEXT} or reply=TEXT.")
        number, stored = await self._answer(self._trials.tell(brief.plan, result).stored)
        if isinstance(stored, Rejected) and stored.twin is not None:
            return replace(await self._outcome(stored.twin), rejected=stored.reason)
        return await self._outcome(number)

    def read_files(self, folder: Path, trial: Trial) -> dict[str, str]:
        """Return the program's files as they are in a folder."""
        return read_copy(self._task, folder, trial.files)

    async def _outcome(self, number: int) -> TrialOutcome:
        records, trials = self._records, self._trials
        while True:
            changed, is_over = trials.changed.next, self._running.done()
            entry = await records.run(records.history.entry, number)
            if entry.phase not in (Phase.EVALUATING, Phase.HELD):
                return outcome_of(records, self._task, entry)
            if is_over:
                raise self._ended(" The program is stored, and is evaluated when it goes on.")
            waiting = asyncio.create_task(changed.wait())
            await asyncio.wait([waiting, self._running], return_when=asyncio.FIRST_COMPLETED)
            waiting.cancel()

    async def _answer(self, request: asyncio.Future[T | None]) -> T:
        if not self._trials.is_open:
            self._trials.refuse_all()
        self._control.wake()
        if (answer := await request) is None:
            raise self._ended()
        return answer

    def _ended(self, more: str = "") -> ExperimentEnded:
        stop = self._control.stop
        if stop is HANDED_OVER:
            return ExperimentEnded(f"{self.name} was stopped. Open it again by its name.{more}")
        why = stop_cause(stop.reason if stop else "max_programs")
        said = f" {stop.message}" if stop and stop.message else ""
        return ExperimentEnded(f"{self.name} has ended, because {why}.{said}{more}")

    async def history(self) -> list[dict[str, Any]]:
        """Return every program and rejected attempt, as the JSON Lines export has them."""
        return await self._records.run(self._rows)

    def _rows(self) -> list[dict[str, Any]]:
        return list(export_rows(self._records))

    async def finish(self) -> Result:
        """Confirm the best program. Models that were given use the rest of their budget first."""
        trials = self._trials
        while trials.tells and not self._running.done():
            await asyncio.wait([trials.tells[-1].stored])
        if trials.is_open and not self._task.settings.editors:
            self._control.halt(FINISHED)
        trials.is_open = False
        self._control.wake()
        return await asyncio.shield(self._running)

    async def close(self) -> None:
        """Pause the experiment, unless it is finished. The evaluations under way are stored."""
        try:
            if not self._running.done():
                self._control.interrupt()
                await self._running
        finally:
            self._run.store.close()
