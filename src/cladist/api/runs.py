"""Assembles a run on this machine: the store, the engine, the harness and its workers."""

import asyncio
import secrets
import shutil
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from cladist.api.repository import vet_commands
from cladist.core.attempts import Proposal
from cladist.core.errors import CladistError, InputError, StoreError, WrongState
from cladist.core.evaluation import Evaluation, Gate, Job
from cladist.core.experiment import Review, State, Stop
from cladist.core.home import results_folder
from cladist.core.protocols import Evaluator
from cladist.core.scoring import judge
from cladist.core.settings import Settings
from cladist.core.settings.budget import Budget
from cladist.core.task import Task
from cladist.core.together import together
from cladist.engine.control import INTERRUPTED, Control, Halted
from cladist.engine.engine import Engine
from cladist.engine.noise import same
from cladist.engine.parts import Parts, open_parts
from cladist.report.folder import write_program
from cladist.store.database import Database
from cladist.store.ledger import Ledger
from cladist.store.store import Store
from cladist.tasks.config import with_options
from cladist.tasks.repository.snapshot import with_snapshot
from cladist.worker.loop import work
from cladist.worker.site import Site, open_site

MODEL_BUDGET = Budget(max_programs=50, max_calls=100)
KEYLESS_BUDGET = Budget(max_programs=1500, max_duration=600)

NO_MODEL = (
    "No model is used, so nothing is spent: the search tunes numbers and mutates Python. "
    "A model finds far more. Add one with --model, as in --model openai:gpt-5."
)
NO_SANDBOX = (
    "WARNING: there is NO SANDBOX. Candidates can read and change your files and use the network. "
    "See docs/sandbox.md."
)
_CLAIM_TRIES = 10


@dataclass(frozen=True, slots=True)
class _Crew:
    parts: Parts
    site: Site
    control: Control


async def start(store: Store, task: Task, control: Control, nickname: str | None = None) -> Ledger:
    """Run a new experiment until it stops. A task that cannot be scored leaves nothing stored."""
    store.check_free(nickname)
    task = _with(task, with_defaults(task.settings))
    ledger = None
    with with_snapshot(task, keep=lambda: ledger) as task:
        async with _assemble(task, control, store.database) as crew:
            evaluation = await first_evaluation(task, crew.site)
            warnings = await vet_commands(task, crew.site, evaluation)
            for warning in [*warnings, *_absent_features(task.settings, evaluation)]:
                control.watcher.notice(warning)
            if evaluation.correct:
                objective = {"objective": task.choose_objective(evaluation.metrics)}
                task = _with(task, task.settings.updated(objective, "the evaluator's metrics"))
            review = Review.ALL if task.settings.rubrics else Review.LEADERS
            ledger = await store.run(store.create, task, nickname=nickname, review=review)
            async with _owning(ledger):
                await _drive(ledger, crew, evaluation)
    return ledger


async def resume(ledger: Ledger, changes: Mapping[str, Any], control: Control) -> Ledger:
    """Continue an experiment with its stored settings, and ``changes`` laid over them."""
    task = ledger.task()
    if task.scorer is None:
        raise InputError("This experiment belongs to a server. Resume it there, with --server URL.")
    if "repository" in changes:
        raise InputError("A repository's settings are frozen. Begin again, with --start-from EXP.")
    settings = task.settings
    if any(limit is not None for limit in changes.get("budget", {}).values()) and _is_default(
        settings
    ):
        settings = settings.model_copy(update={"budget": Budget()})
    task = _with(task, with_defaults(with_options(settings, changes)))
    async with _owning(ledger), _assemble(task, control, ledger.scope.database) as crew:
        first = await first_evaluation(task, crew.site)
        _check_same_scale(ledger, first)
        await ledger.run(ledger.save_task, task)
        await _drive(ledger, crew, first)
    return ledger


def _absent_features(settings: Settings, first: Evaluation) -> list[str]:
    """Warn, and do not refuse: later programs may report metrics that the first does not."""
    known = [*first.metrics, *(rubric.name for rubric in settings.rubrics)]
    return [
        f'search.features names "{name}", which the initial program has no value for '
        f"(it has: {', '.join(known)}). Until a program has, it spreads nothing."
        for name in settings.search.features
        if first.correct and name not in known
    ]


def _check_same_scale(ledger: Ledger, first: Evaluation) -> None:
    """Refuse to mix the scores of two evaluators, which would crown a false winner."""
    experiment = ledger.experiment()
    initial = ledger.history.entry(0).evaluation if experiment.noise == 0 else None
    then, now = (
        it.metrics.get(experiment.objective or "") if it else None for it in (initial, first)
    )
    if then is not None and now is not None and not same(then, now):
        raise InputError(
            f"The initial program scored {then:.10g} when {experiment.nickname} began, and scores "
            f"{now:.10g} now, so the evaluator or its data has changed. Restore it, or begin again "
            f"from the best program: ae run TASK --start-from {experiment.nickname}"
        )


def with_defaults(settings: Settings) -> Settings:
    """Draw a seed if none is given, and limit a run that nothing else would end."""
    budget = settings.budget
    limits = [budget.max_programs, budget.max_duration, budget.target]
    if settings.models:
        limits += [budget.max_calls, budget.max_cost]
    if all(limit is None for limit in limits):
        budget = _default_budget(settings)
    seed = secrets.randbelow(2**31) if settings.seed is None else settings.seed
    return settings.updated({"budget": budget.model_dump(), "seed": seed}, "the defaults")


def _default_budget(settings: Settings) -> Budget:
    if settings.models:
        return MODEL_BUDGET
    return Budget(max_programs=KEYLESS_BUDGET.max_programs) if settings.serial else KEYLESS_BUDGET


def _is_default(settings: Settings) -> bool:
    return settings.budget.model_dump() == _default_budget(settings).model_dump()


def _with(task: Task, settings: Settings) -> Task:
    return task.model_copy(update={"settings": settings})


async def first_evaluation(task: Task, evaluator: Evaluator) -> Evaluation:
    """Evaluate the initial program, and refuse the task if it cannot be scored at all."""
    evaluation = await evaluator.evaluate(Job(task.files, objective=task.settings.objective))
    judged = judged_alone(task, evaluation)
    if judged.gate in (Gate.VALIDATION, Gate.EVALUATION):
        details = "".join(
            f"\n\n[{insight.label}]\n{insight.text}"
            for insight in judged.insights
            if insight.text != judged.error
        )
        raise InputError(
            f"The initial program cannot be scored, so nothing was started. {judged.error}{details}"
            f"{missing_package(task, judged)}"
        )
    return evaluation


def missing_package(task: Task, evaluation: Evaluation) -> str:
    """Return the cure, as a paragraph, if the program failed for want of a package."""
    texts = [evaluation.error or "", *(insight.text for insight in evaluation.insights)]
    if not any("No module named" in text for text in texts):
        return ""
    python = task.settings.evaluation.python or sys.executable
    return f"\n\nInstall the package for {python}, or name another Python with --python PATH."


def judged_alone(task: Task, evaluation: Evaluation) -> Evaluation:
    """Judge an evaluation outside any run, where no model has graded the program."""
    objective = task.choose_objective(evaluation.metrics)
    if any(rubric.name == objective for rubric in task.settings.rubrics):
        objective = next(iter(evaluation.metrics), None)
    return judge(evaluation, objective, task.settings.evaluation.penalty)


@asynccontextmanager
async def _assemble(task: Task, control: Control, database: Database) -> AsyncIterator[_Crew]:
    notice = control.watcher.notice
    for text in task.notices:
        notice(text)
    async with open_parts(task, control) as parts, open_site(task, database.files, notice) as site:
        if not task.settings.models:
            notice(NO_MODEL)
        if site.sandbox == "none":
            notice(NO_SANDBOX)
        yield _Crew(parts, site, control)


@asynccontextmanager
async def _owning(ledger: Ledger) -> AsyncIterator[None]:
    for _ in range(_CLAIM_TRIES):  # a killed owner takes a moment to die
        if await ledger.run(ledger.claim):
            break
        await asyncio.sleep(0.1)
    else:
        nickname = ledger.experiment().nickname
        raise WrongState(
            f"{nickname} is running in another process. To end that: ae experiment stop {nickname}"
        )
    try:
        yield
    finally:
        with suppress(CladistError):  # the lock ends with the process in any case
            await ledger.run(ledger.release)


async def _drive(ledger: Ledger, crew: _Crew, first: Evaluation) -> None:
    task = crew.parts.task
    await ledger.run(_prepare, ledger, task, first, crew.site.sandbox)
    experiment = await ledger.run(ledger.experiment)
    workers = crew.site.workers
    engine = Engine(
        ledger,
        experiment,
        crew.parts,
        crew.control,
        workers=workers,
        has_holdout=crew.site.has_holdout,
    )
    crew.control.watcher.begin(experiment, task.settings, workers)

    async def run_engine() -> None:
        await engine.run()
        if crew.control.stop and crew.control.stop.state is State.FAILED:
            raise Halted  # do not wait for the evaluations in flight

    try:
        with suppress(Halted):
            await together(run_engine(), work(engine.queue, crew.site, workers))
        save_best(ledger)
    except asyncio.CancelledError:
        _leave(ledger, INTERRUPTED)
        raise
    except (StoreError, OSError) as error:
        _leave(ledger, Stop(State.PAUSED, "fault", str(error)))
        cure = f"Once that is mended, continue with: ae experiment resume {experiment.nickname}"
        raise StoreError(f"{error}\n{cure}") from error


def _prepare(ledger: Ledger, task: Task, first: Evaluation, sandbox: str) -> None:
    """Store the initial programs that are still missing, and start."""
    experiment = ledger.experiment()
    if experiment.state is State.CREATED:
        starts = [task.files, *task.starts][: task.settings.budget.max_programs]
        loose = task.settings.search.near_duplicates
        for number in range(experiment.attempts, len(starts)):
            proposal = Proposal(starts[number], "The initial program")
            ledger.attempts.add(proposal, None if number else first, loose=loose)
    ledger.save_sandbox(sandbox)
    ledger.start("resume", list(State))


def _leave(ledger: Ledger, stop: Stop) -> None:
    with suppress(CladistError):  # if this cannot be stored, a resume takes over all the same
        ledger.stop(stop)


def save_best(ledger: Ledger) -> None:
    """Write the best program and its artifacts to the experiment's results folder."""
    experiment = ledger.experiment()
    folder = results_folder(experiment.nickname)
    shutil.rmtree(folder, ignore_errors=True)
    if best := ledger.history.best(experiment):
        files = ledger.task().as_saved(best.files)
        write_program(folder, files, ledger.history.artifacts(best.number))
