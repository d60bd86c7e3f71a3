"""A run whose search is a server's, and whose evaluations are this machine's."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from cladist.client.catalog import RemoteCatalog
from cladist.client.connection import ServerConnection
from cladist.client.patience import Patience
from cladist.core.errors import CladistError, EvaluatorFault
from cladist.core.evaluation import Evaluation
from cladist.core.settings import merge
from cladist.core.task import Task
from cladist.engine.control import Control
from cladist.report.words import limits_text
from cladist.runner.initial import open_evaluator
from cladist.runner.objects import with_objects
from cladist.runner.prepare import Mends, canary_of, check_resume, edited_file, vet, with_agents
from cladist.runner.starts import Earlier
from cladist.runner.working import RemoteWorker, evaluator_of
from cladist.tasks.config import with_options
from cladist.tasks.repository.snapshot import with_snapshot
from cladist.wire.resources import Json
from cladist.wire.runs import NewProgram, NewRun, ResumedRun, for_server, shared
from cladist.worker.backend import Backend


async def start(
    server: ServerConnection,
    task: Task,
    models: Sequence[Json],
    control: Control,
    nickname: str | None,
    earlier: Earlier | None,
) -> Json:
    """Run a new experiment until it stops, and return it as the catalog shows it."""
    catalog, notice = RemoteCatalog(server), control.watcher.notice
    if task.settings.models:
        notice("The task's own models are not used: a server has those of its operator.")
    server.api("GET", f"{server.target.collection_name}/engines")  # fail before the evaluation
    with with_snapshot(task) as frozen:
        earlier = earlier and earlier.fitted(frozen)
        async with open_evaluator(frozen, notice) as backend:
            frozen, first = await vet(frozen, backend, notice)
            frozen, isolates = await with_agents(frozen, backend, notice)
            settings = frozen.settings.updated({"workers": backend.workers}, "the workers")
            objects = earlier.objects if earlier else ()
            run = NewRun(
                parent=server.target.session_name,
                nickname=nickname,
                models=list(models),
                task=for_server(frozen.with_settings(settings)),
                first=await with_objects(frozen, backend, first, objects, notice),
                earlier=NewProgram(files=dict(earlier.files), artifacts=dict(earlier.artifacts))
                if earlier and earlier.files
                else None,
                evaluator=evaluator_of(backend, isolates=isolates),
            )
            experiment = catalog.post("run", run.plain())
            catalog.started_here(experiment["id"]).save(
                _as_vetted(task.with_settings(frozen.settings), frozen)
            )
            return await _attend(server, experiment, frozen, backend, first, control)


async def resume(
    server: ServerConnection,
    experiment: Json,
    task: Task,
    changes: Mapping[str, Any],
    control: Control,
    mends: Mends,
) -> Json:
    """Continue an experiment that this machine has started with ``task``."""
    catalog, notice, id = RemoteCatalog(server), control.watcher.notice, experiment["id"]
    task = mends.applied(task.with_settings(with_options(task.settings, changes)))
    edited = edited_file(task)
    with with_snapshot(task) as frozen:
        async with open_evaluator(frozen, notice) as backend:
            frozen, first = await vet(frozen, backend, notice)
            if not mends.rescore:
                await check_resume(experiment, catalog, frozen, backend, first, edited)
            frozen, isolates = await with_agents(frozen, backend, notice)
            run = ResumedRun(
                changes=shared(merge(changes, {"search": {"agent": frozen.settings.search.agent}})),
                rescore=mends.rescore,
                new_holdout=bool(edited) or mends.holdout is not None,
                evaluator=evaluator_of(backend, isolates=isolates),
            )
            experiment = catalog.post("resume", run.plain(), id)
            catalog.started_here(id).save(_as_vetted(task, frozen))
            return await _attend(server, experiment, frozen, backend, first, control)


def _as_vetted(task: Task, frozen: Task) -> Task:
    return task.model_copy(update={"fingerprints": frozen.fingerprints})


def opening_lines(experiment: Json) -> list[str]:
    """Say what the server has said of a run that starts, and which limits are in force."""
    limits = f"Experiment {experiment['nickname']}: {limits_text(experiment['budget'])}."
    return [*experiment.get("notices", ()), limits]


async def _attend(
    server: ServerConnection,
    experiment: Json,
    task: Task,
    backend: Backend,
    first: Evaluation,
    control: Control,
) -> Json:
    catalog, notice = RemoteCatalog(server), control.watcher.notice
    for line in [*opening_lines(experiment), f"Watch it at {catalog.page(experiment)}"]:
        notice(line)
    try:
        worker = RemoteWorker(server, control, wait_while_paused=False)
        await worker.evaluate(experiment, backend, canary_of(task, backend, first))
    except EvaluatorFault as fault:
        again = f"ae experiment resume {experiment['nickname']}"
        message = f"{fault}\nOnce that is mended, continue with: {again}"
        await Patience(notice).call(lambda: catalog.amend(experiment["id"], broken=message))
    finally:
        with suppress(CladistError):  # it has ended, or its idle timeout will pause it
            server.api("POST", f"{experiment['name']}:stop")
    return await Patience(notice).call(
        catalog.experiment, experiment["id"], give_up=control.stopping
    )
