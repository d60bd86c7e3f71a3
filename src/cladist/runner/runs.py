"""Assembles a run on this machine: the store, the engine, the harness and its workers."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from cladist.core.attempts import Proposal
from cladist.core.errors import CladistError, InputError, StoreError, WrongState
from cladist.core.evaluation import Evaluation
from cladist.core.experiment import Review, State, Stop
from cladist.core.home import results_folder
from cladist.core.settings import Settings
from cladist.core.settings.budget import Budget
from cladist.core.task import Task
from cladist.core.together import together
from cladist.engine.control import INTERRUPTED, Control, Halted
from cladist.engine.engine import Engine
from cladist.engine.noise import same
from cladist.engine.parts import Parts, open_parts
from cladist.report.folder import write_program
from cladist.report.summary import summarise
from cladist.runner.defaults import has_default_budget, with_defaults
from cladist.runner.initial import first_evaluation, open_evaluator
from cladist.runner.repository import vet_commands
from cladist.store.database import Database
from cladist.store.experiment_store import ExperimentStore
from cladist.store.store import Store
from cladist.tasks.config import with_options
from cladist.tasks.repository.snapshot import with_snapshot
from cladist.worker.backend import Backend
from cladist.worker.loop import work

NO_MODEL = (
    "No model is used, so nothing is spent: the search tunes numbers and mutates Python. "
    "A model finds far more. Add one with --model, as in --model openai:gpt-5."
)
_CLAIM_TRIES = 10


@dataclass(frozen=True, slots=True)
class _Crew:
    parts: Parts
    backend: Backend
    control: Control


async def start(
    store: Store, task: Task, control: Control, nickname: str | None = None
) -> ExperimentStore:
    """Run a new experiment until it stops. A task that cannot be scored leaves nothing stored."""
    store.check_free(nickname)
    task = task.with_settings(with_defaults(task.settings))
    records = None
    with with_snapshot(task, keep=lambda: records) as task:
        async with _assemble(task, control, store.database) as crew:
            evaluation = await first_evaluation(task, crew.backend)
            warnings = await vet_commands(task, crew.backend, evaluation)
            for warning in [*warnings, *_absent_features(task.settings, evaluation)]:
                control.watcher.notice(warning)
            if evaluation.correct:
                objective = {"objective": task.choose_objective(evaluation.metrics)}
                task = task.with_settings(
                    task.settings.updated(objective, "the evaluator's metrics")
                )
            review = Review.ALL if task.settings.rubrics else Review.LEADERS
            records = await store.run(store.create, task, nickname=nickname, review=review)
            async with _owning(records):
                await _drive(records, crew, evaluation)
    return records


async def resume(
    records: ExperimentStore, changes: Mapping[str, Any], control: Control
) -> ExperimentStore:
    """Continue an experiment with its stored settings, and ``changes`` laid over them."""
    task = records.task()
    if task.scorer is None:
        raise InputError("This experiment belongs to a server. Resume it there, with --server URL.")
    if "repository" in changes:
        raise InputError("A repository's settings are frozen. Begin again, with --start-from EXP.")
    settings = task.settings
    new_limit = any(limit is not None for limit in changes.get("budget", {}).values())
    if new_limit and has_default_budget(settings):
        settings = settings.model_copy(update={"budget": Budget()})
    task = task.with_settings(with_defaults(with_options(settings, changes)))
    async with _owning(records), _assemble(task, control, records.scope.database) as crew:
        first = await first_evaluation(task, crew.backend)
        _check_same_scale(records, first, task.settings.params != settings.params)
        await records.run(records.save_task, task)
        for text in await records.run(_spent_limits, records, task.settings.budget):
            control.watcher.notice(text)
        await _drive(records, crew, first)
    return records


def _spent_limits(records: ExperimentStore, budget: Budget) -> list[str]:
    so_far = summarise(records.experiment(), None)
    return [
        f"{so_far.experiment} has already used --{flag} {limit:.10g}, as limits count its whole "
        f"life. To search on, give --{flag} more than {used:.10g}."
        for flag, limit, used in (
            ("max-programs", budget.max_programs, so_far.programs),
            ("max-calls", budget.max_calls, so_far.model_calls),
            ("max-cost", budget.max_cost, so_far.cost_usd or 0),
            ("max-duration", budget.max_duration, so_far.elapsed_s),
        )
        if limit and used >= limit
    ]


def _absent_features(settings: Settings, first: Evaluation) -> list[str]:
    """Warn, and do not refuse: later programs may report metrics that the first does not."""
    known = [*first.metrics, *(rubric.name for rubric in settings.rubrics)]
    return [
        f'search.features names "{name}", which the initial program has no value for '
        f"(it has: {', '.join(known)}). Until a program has, it spreads nothing."
        for name in settings.search.features
        if first.correct and name not in known
    ]


def _check_same_scale(records: ExperimentStore, first: Evaluation, new_params: bool) -> None:
    """Refuse to mix the scores of two evaluators, which would crown a false winner."""
    experiment = records.experiment()
    initial = records.history.entry(0).evaluation if experiment.noise == 0 else None
    then, now = (
        it.metrics.get(experiment.objective or "") if it else None for it in (initial, first)
    )
    if then is not None and now is not None and not same(then, now):
        cause = "a parameter" if new_params else "the evaluator or its data"
        raise InputError(
            f"The initial program scored {then:.10g} when {experiment.nickname} began, and scores "
            f"{now:.10g} now, so {cause} has changed. Restore it, or begin again "
            f"from the best program: ae run TASK --start-from {experiment.nickname}"
        )


@asynccontextmanager
async def _assemble(task: Task, control: Control, database: Database) -> AsyncIterator[_Crew]:
    notice = control.watcher.notice
    async with (
        open_parts(task, control) as parts,
        open_evaluator(task, notice, database.files) as backend,
    ):
        if not task.settings.models:
            notice(NO_MODEL)
        yield _Crew(parts, backend, control)


@asynccontextmanager
async def _owning(records: ExperimentStore) -> AsyncIterator[None]:
    for _ in range(_CLAIM_TRIES):  # a killed owner takes a moment to die
        if await records.run(records.claim):
            break
        await asyncio.sleep(0.1)
    else:
        nickname = records.experiment().nickname
        raise WrongState(
            f"{nickname} is running in another process. To end that: ae experiment stop {nickname}"
        )
    try:
        yield
    finally:
        with suppress(CladistError):  # the lock ends with the process in any case
            await records.run(records.release)


async def _drive(records: ExperimentStore, crew: _Crew, first: Evaluation) -> None:
    task = crew.parts.task
    await records.run(_prepare, records, task, first, crew.backend.sandbox)
    experiment = await records.run(records.experiment)
    workers = crew.backend.workers
    engine = Engine(
        records,
        experiment,
        crew.parts,
        crew.control,
        workers=workers,
        has_holdout=crew.backend.has_holdout,
    )
    crew.control.watcher.begin(experiment, task.settings, workers)

    async def run_engine() -> None:
        await engine.run()
        if crew.control.stop and crew.control.stop.state is State.FAILED:
            raise Halted  # do not wait for the evaluations in flight

    try:
        with suppress(Halted):
            await together(run_engine(), work(engine.queue, crew.backend, workers))
        _save_best(records)
    except asyncio.CancelledError:
        _leave(records, INTERRUPTED)
        raise
    except (StoreError, OSError) as error:
        _leave(records, Stop(State.PAUSED, "fault", str(error)))
        cure = f"Once that is mended, continue with: ae experiment resume {experiment.nickname}"
        raise StoreError(f"{error}\n{cure}") from error


def _prepare(records: ExperimentStore, task: Task, first: Evaluation, sandbox: str) -> None:
    """Store the initial programs that are still missing, and start."""
    experiment = records.experiment()
    if experiment.state is State.CREATED:
        starts = [task.files, *task.starts][: task.settings.budget.max_programs]
        loose = task.settings.search.near_duplicates
        for number in range(experiment.attempts, len(starts)):
            proposal = Proposal(starts[number], "The initial program")
            records.attempts.add(proposal, None if number else first, loose=loose)
    records.save_sandbox(sandbox)
    records.start("resume", list(State))


def _leave(records: ExperimentStore, stop: Stop) -> None:
    with suppress(CladistError):  # if this cannot be stored, a resume takes over all the same
        records.stop(stop)


def _save_best(records: ExperimentStore) -> None:
    """Write the best program and its artifacts to the experiment's results folder."""
    experiment = records.experiment()
    folder = results_folder(experiment.nickname)
    shutil.rmtree(folder, ignore_errors=True)
    if best := records.history.best(experiment):
        files = records.task().as_saved(best.files)
        write_program(folder, files, records.history.artifacts(best.number))
