"""A run whose search is a server's, and whose evaluations are this machine's."""

import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import count

from cladist.api.repository import vet_commands
from cladist.api.runs import MODEL_BUDGET, first_evaluation
from cladist.api.working import Shift, open_evaluator
from cladist.client.bodies import files_of, number_of, program_body
from cladist.client.catalog import RemoteCatalog
from cladist.client.connection import Connection
from cladist.client.patience import Patience
from cladist.client.queue import fitted
from cladist.core.attempts import Plan
from cladist.core.errors import CladistError, InputError, WrongState
from cladist.core.evaluation import Evaluation, Gate, Job, Purpose
from cladist.core.experiment import Entry, Stage
from cladist.core.home import home
from cladist.core.scoring import choose_objective, judge
from cladist.core.settings import Settings
from cladist.core.settings.budget import Budget
from cladist.core.task import Task
from cladist.engine.confirm import Jury
from cladist.engine.control import Control, Halted
from cladist.engine.noise import same
from cladist.report.folder import write_program
from cladist.wire.resources import Json, duration, present
from cladist.worker.site import Site

_MOST_PROGRAMS = 100_000
_STEADY_REPEATS = 2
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
    async with open_evaluator(task, control) as site:
        first = await first_evaluation(task, site)
        for warning in await vet_commands(task, site, first):
            notice(warning)
        experiment = _begin(server, task, config, first, site.sandbox, nickname, control)
        id, patience = experiment["id"], Patience(notice)
        try:
            shift = Shift(server, control, wait_while_paused=False)
            await shift.evaluate(experiment, site)
            found = await patience.call(catalog.experiment, id, give_up=control.stopping)
        finally:
            with suppress(CladistError):  # it has ended, or its idle timeout will pause it
                server.api("POST", f"{experiment['name']}:stop")
        if found["summary"]["verdict"] == "unconfirmed" and found["state"] != "FAILED":
            with suppress(Halted, WrongState):
                await _confirm(catalog, found, site, patience, control)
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
    names += ["evaluation.carry"] * settings.evaluation.carry + ["program.starts"] * bool(
        task.starts
    )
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


async def _confirm(
    catalog: RemoteCatalog, experiment: Json, site: Site, patience: Patience, control: Control
) -> None:
    """Hold the same jury as a local run does, and give the server its verdict."""
    id, objective = experiment["id"], experiment["summary"]["objective"]
    ask = partial(patience.call, give_up=control.stopping)

    async def measure(entry: Entry, purpose: Purpose, seed: int) -> Evaluation:
        if control.interrupted:
            raise Halted
        found = await site.evaluate(Job(entry.files, purpose, seed, objective))
        if purpose is Purpose.HOLDOUT and objective not in found.metrics:
            return judge(found, choose_objective(found.metrics, None) or objective)
        return judge(found, objective)

    if control.interrupted:
        return
    control.watcher.notice("Measuring the best programs again, to confirm the gain.")
    seed, finalists = await ask(catalog.program, f"{id}-0"), await ask(catalog.finalists, id)
    initial, seeds = _entry(seed), count(1)
    repeats = [await measure(initial, Purpose.REPEAT, next(seeds)) for _ in range(_STEADY_REPEATS)]
    steady = same(seed["score"], *(each.score or 0 for each in repeats))
    jury = Jury(initial, measure, seeds, held_out=site.has_holdout, steady=steady)
    confirmation = await jury.confirm([*map(_entry, finalists)])
    verdict = {"confirmation": asdict(confirmation), "best_score": finalists[0]["score"]}
    await ask(partial(catalog.amend, id, **verdict))


def _entry(program: Json) -> Entry:
    """Return as much of a program as the jury reads: its number, files and evaluation."""
    scores = program["evaluation"]["scores"].get("scores", [])
    evaluation = Evaluation(
        metrics={each["metric"]: each.get("score") for each in scores},
        gate=program["gate"] and Gate(program["gate"]),
        stages_left=program["stages_left"],
        score=program["score"],
    )
    return Entry(
        number=number_of(program),
        stage=Stage.COMPLETED,
        plan=Plan(program["origin"]),
        trial=False,
        created_at=0.0,
        description="",
        files=files_of(program),
        content=None,
        evaluation=evaluation,
        rejection=None,
        notes=(),
        calls=0,
        cost_usd=None,
        led=False,
        spent=None,
    )
