"""Assembles a run on this machine: the store, the engine, the harness and its workers."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cladist.core.errors import CladistError, EvaluatorFault, InputError, StoreError, WrongState
from cladist.core.evaluation import Evaluation
from cladist.core.experiment import State, Stop
from cladist.core.policy import FULL
from cladist.core.task import Task
from cladist.core.together import together
from cladist.engine.control import INTERRUPTED, Control, Halted
from cladist.engine.engine import Engine
from cladist.engine.parts import NOTHING_SUPPLIED, Parts, Supplied, open_parts
from cladist.llm.providers import EXAMPLE_MODEL
from cladist.report.catalog import Catalog
from cladist.runner.catalogs import save_best
from cladist.runner.defaults import resumed, with_defaults
from cladist.runner.initial import open_evaluator
from cladist.runner.objects import with_objects
from cladist.runner.prepare import Mends, canary_of, check_resume, edited_file, vet, with_agents
from cladist.runner.starts import Earlier, store_initial_programs
from cladist.store.experiment_store import ExperimentStore
from cladist.store.store import Store
from cladist.tasks.repository.snapshot import with_snapshot
from cladist.worker.backend import Backend
from cladist.worker.loop import work

NO_MODEL = (
    "No model is used, so nothing is spent: the search tunes numbers and mutates Python. "
    f"A model finds far more. Add one with --model, as in --model {EXAMPLE_MODEL}."
)
_CLAIM_TRIES = 10


@dataclass(frozen=True, slots=True)
class Ended:
    """A run that has stopped."""

    records: ExperimentStore
    folder: Path | None
    """Where its best program has been written."""


@dataclass(frozen=True, slots=True)
class _Ready:
    """All that a run needs, once its task has been vetted."""

    task: Task
    first: Evaluation
    parts: Parts
    backend: Backend
    isolates: bool


async def start(
    store: Store,
    task: Task,
    control: Control,
    nickname: str | None = None,
    earlier: Earlier | None = None,
    supplied: Supplied = NOTHING_SUPPLIED,
) -> Ended:
    """Run a new experiment until it stops. A task that cannot be scored leaves nothing stored."""
    store.check_free(nickname)
    task = task.with_settings(with_defaults(task.settings, has_caller=bool(supplied.trials)))
    records = None
    with with_snapshot(task, keep=lambda: records) as task:
        earlier = earlier and earlier.fitted(task)
        async with _assemble(task, control, store, supplied) as ready:
            objects, notice = earlier.objects if earlier else (), control.watcher.notice
            first = await with_objects(ready.task, ready.backend, ready.first, objects, notice)
            records = await store.run(store.create, ready.task, nickname=nickname, policy=FULL)
            async with _owning(records):
                await records.run(store_initial_programs, records, ready.task, first, earlier)
                return await _drive(store, records, ready, control)


async def resume(
    store: Store,
    reference: str,
    changes: Mapping[str, Any],
    control: Control,
    mends: Mends,
    supplied: Supplied = NOTHING_SUPPLIED,
) -> Ended:
    """Continue an experiment with its stored settings, and ``changes`` laid over them."""
    records, catalog = store.find(reference), Catalog(store)
    task = records.task()
    if task.scorer is None:
        raise InputError("This experiment belongs to a server. Resume it there, with --server URL.")
    if "repository" in changes:
        raise InputError("A repository's settings are frozen. Begin again, with --start-from EXP.")
    async with _owning(records):
        experiment = records.experiment()
        settings, notices = resumed(task.settings, changes, experiment)
        save_best(catalog, records.id)  # a killed run has written none
        task = mends.applied(task.with_settings(settings))
        edited = edited_file(task)
        async with _assemble(task, control, store, supplied) as ready:
            if experiment.state is State.CREATED:
                await records.run(store_initial_programs, records, ready.task, ready.first)
            stored = catalog.experiment(records.id)
            if ready.task.constructs:
                await records.run(records.constructions.adopt, ready.task.settings.params)
            if mends.rescore:
                await records.run(records.attempts.void_all)
            else:
                await check_resume(stored, catalog, ready.task, ready.backend, ready.first, edited)
            if edited or mends.holdout is not None:
                await records.run(records.forget_held_out)
            await records.run(records.save_task, ready.task)
            for text in notices:
                control.watcher.notice(text)
            return await _drive(store, records, ready, control)


@asynccontextmanager
async def _assemble(
    task: Task, control: Control, store: Store, supplied: Supplied
) -> AsyncIterator[_Ready]:
    notice = control.watcher.notice
    async with (
        open_parts(task, control, supplied, store.database.files) as parts,
        open_evaluator(task, notice, store.database.files) as backend,
    ):
        if not (task.settings.editors or supplied.trials):
            notice(NO_MODEL)
        (task, first), isolates = await vet(task, backend, notice), False
        if any(model.takes_tools for model in parts.models.values()):
            task, isolates = await with_agents(task, backend, notice)
        yield _Ready(task, first, parts.for_run(task, backend.workers), backend, isolates)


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
            await records.scope.database.run(records.release)


async def _drive(store: Store, records: ExperimentStore, ready: _Ready, control: Control) -> Ended:
    backend, settings = ready.backend, ready.task.settings
    await records.run(
        records.save_evaluator,
        backend.sandbox,
        has_holdout=backend.has_holdout,
        isolates=ready.isolates,
    )
    await records.run(records.start, "resume", list(State))
    experiment = await records.run(records.experiment)
    engine = Engine(records, experiment, ready.parts, control, backend.workers)
    control.watcher.begin(experiment, settings, backend.workers)
    again = f"ae experiment resume {experiment.nickname}"

    async def search() -> None:
        await engine.run()
        if control.stop and control.stop.state is State.FAILED:
            raise Halted  # do not wait for the evaluations in flight

    async def evaluate() -> None:
        canary = canary_of(ready.task, backend, ready.first)
        try:
            await work(engine.queue, canary, backend.workers, hurry=lambda: control.interrupted)
        except (EvaluatorFault, StoreError, OSError) as error:
            reason = "evaluator" if isinstance(error, EvaluatorFault) else "fault"
            stop = Stop(
                State.PAUSED, reason, f"{error}\nOnce that is mended, continue with: {again}"
            )
            control.leave(stop)  # the replies in flight are stored all the same
            with suppress(StoreError):  # the engine meets the same fault, and reports it
                await records.run(records.pause, stop)

    try:
        with suppress(Halted):
            await together(search(), evaluate())
        return Ended(records, await records.run(save_best, Catalog(store), records.id))
    except asyncio.CancelledError:
        _leave(records, INTERRUPTED)
        raise
    except (StoreError, OSError) as error:
        _leave(records, Stop(State.PAUSED, "fault", str(error)))
        raise StoreError(f"{error}\nOnce that is mended, continue with: {again}") from error
    except Exception as error:  # a plug-in's, for one
        _leave(records, Stop(State.PAUSED, "fault", str(error) or repr(error)))
        raise


def _leave(records: ExperimentStore, stop: Stop) -> None:
    with suppress(CladistError):  # if this cannot be stored, a resume takes over all the same
        records.stop(stop)
