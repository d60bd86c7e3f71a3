"""A run whose search is a server's, and whose evaluations are this machine's."""

import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from cladist.client.bodies import program_body
from cladist.client.catalog import RemoteCatalog
from cladist.client.connection import Connection
from cladist.client.patience import Patience
from cladist.client.queue import fitted
from cladist.core.errors import CladistError, InputError, WrongState
from cladist.core.evaluation import Evaluation
from cladist.core.home import home
from cladist.core.settings import Settings
from cladist.core.settings.budget import Budget
from cladist.core.task import Task
from cladist.engine.control import Control, Halted
from cladist.report.folder import write_program
from cladist.runner.defaults import MODEL_BUDGET
from cladist.runner.initial import first_evaluation, open_evaluator
from cladist.runner.remote_verdict import confirm_remote
from cladist.runner.repository import vet_commands
from cladist.runner.working import RemoteWorker
from cladist.wire.resources import Json, duration, present

_MOST_PROGRAMS = 100_000
_SENT = {"search.tune", "search.pareto_probability", "prompt.full_program"}


async def run_remote(
    server: Connection, task: Task, models: Sequence[Json], control: Control, nickname: str | None
) -> Json:
    """Run a new experiment until it stops, and return it as the catalog shows it."""
    catalog, notice = RemoteCatalog(server), control.watcher.notice
    config = config_of(task, models)
    if unused := _unused(task):
        notice(f"The server's search does not use these settings: {', '.join(unused)}.")
    server.api("GET", f"{server.target.collection_name}/engines")  # fail before the evaluation
    async with open_evaluator(task, notice) as backend:
        first = await first_evaluation(task, backend)
        for warning in await vet_commands(task, backend, first):
            notice(warning)
        experiment = _begin(server, task, config, first, backend.sandbox, nickname, control)
        id, patience = experiment["id"], Patience(notice)
        notice(f"Watch it at {catalog.page(experiment)}")
        try:
            worker = RemoteWorker(server, control, wait_while_paused=False)
            await worker.evaluate(experiment, backend)
            found = await patience.call(catalog.experiment, id, give_up=control.stopping)
        finally:
            with suppress(CladistError):  # it has ended, or its idle timeout will pause it
                server.api("POST", f"{experiment['name']}:stop")
        if found["summary"]["verdict"] == "unconfirmed" and found["state"] != "FAILED":
            with suppress(Halted, WrongState):
                await confirm_remote(catalog, found, backend, patience, control)
    return await patience.call(catalog.experiment, id, give_up=control.stopping)


def run_settings(budget: Budget, concurrency: int | None) -> Json:
    """Return the limits that are given. One that the API cannot keep is refused, never dropped."""
    for name in ("max_calls", "max_cost", "target"):
        if getattr(budget, name) is not None:
            raise InputError(
                f"A server has no --{name.replace('_', '-')} (budget.{name}). Limit the run with "
                "--max-programs or --max-duration. Its operator can cap a project's spend."
            )
    limit = budget.max_duration and duration(budget.max_duration)
    return present(
        {"maxPrograms": budget.max_programs, "concurrency": concurrency, "maxDuration": limit}
    )


def config_of(task: Task, models: Sequence[Json]) -> Json:
    settings, search = task.settings, task.settings.search
    if settings.rubrics:
        raise InputError("A server does not grade by a rubric. Run this task with --server none.")
    default = _MOST_PROGRAMS if settings.budget.max_duration else MODEL_BUDGET.max_programs
    params = {name: value for name, value in settings.params.items() if name[:1] != "_"}
    context = [f"Parameters: {json.dumps(params, ensure_ascii=False)}"] * bool(params)
    context += [f"## {title}\n\n{text}" for title, text in task.context.items()]
    pareto = {"paretoSamplingProbability": search.pareto_probability}
    return {
        "title": task.name[:256],
        "problemDescription": task.problem,
        "runSettings": {"maxPrograms": default}
        | run_settings(settings.budget, settings.concurrency),
        "generationSettings": {
            "context": "\n\n".join(context),
            "includeFullProgramInPrompt": settings.prompt.full_program,
            "models": list(models),
        },
        "evolutionSettings": {
            "parentSamplingConfig": {"paretoSamplingConfig": pareto},
            # On a server each trial uses up a program, so tuning waits to be asked for.
            "tune": search.tune and "tune" in search.model_fields_set,
        },
    }


def save_best(server: Connection, summary: Json) -> str | None:
    """Write the best program to a folder of its own, and return that."""
    if summary["best_program"] is None:
        return None
    files, artifacts = RemoteCatalog(server).files(summary["best_program"])
    root, name = home() / "results", summary["best_program"].rpartition("-")[0]
    if not name.isalnum():  # a nickname could be that of a local run, and an id cannot
        raise CladistError(f"The server gave {name!r:.80} as an id, which cannot name a folder.")
    shutil.rmtree(root / name, ignore_errors=True)
    write_program(root / name, files, artifacts)
    return str(root / name)


def _unused(task: Task) -> list[str]:
    settings, usual = task.settings, Settings()
    names = [name for name in ("seed", "models") if getattr(settings, name) not in (None, ())]
    for section in ("search", "prompt"):
        default = getattr(usual, section)
        given = getattr(settings, section)
        names += [f"{section}.{name}" for name, value in given if value != getattr(default, name)]
    names += ["evaluation.carry"] * settings.evaluation.carry
    names += ["program.starts"] * bool(task.starts)
    return [name for name in names if name not in _SENT]


def _begin(
    server: Connection,
    task: Task,
    config: Json,
    first: Evaluation,
    sandbox: str,
    nickname: str | None,
    control: Control,
) -> Json:
    """Create, seed and start an experiment. If any of that is refused, nothing is left."""
    objective = task.choose_objective(first.metrics)
    if objective is None:
        raise InputError(
            "The initial program fails, so it names no metric. Add --objective METRIC."
        )
    # The server takes the seed's first metric for the objective.
    first = replace(first, metrics={objective: None} | dict(first.metrics))
    seed = program_body(task.files, fitted(first, control.watcher.notice), task.descriptions)
    parent = f"{server.target.session_name}/alphaEvolveExperiments"
    name = server.api("POST", parent, {"config": config})["name"]
    try:
        experiment = RemoteCatalog(server).amend(
            name, nickname=nickname, sandbox=sandbox, unmarked=task.unmarked
        )
        server.api("POST", f"{name}/alphaEvolvePrograms", seed)
        server.api("POST", f"{name}:start")
    except CladistError:
        with suppress(CladistError):
            server.api("DELETE", name)
        raise
    return experiment
