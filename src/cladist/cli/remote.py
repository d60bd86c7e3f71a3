"""The commands that create, start and resume a server's experiments."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from cladist.cli import output
from cladist.cli.context import context
from cladist.cli.leases import scored, script_program
from cladist.cli.next_steps import closing
from cladist.cli.options import ExperimentName, ModelFlags, changes, task_from
from cladist.cli.run import conclude
from cladist.cli.sources import connect
from cladist.cli.tables import with_table
from cladist.client.bodies import model_list, program_body
from cladist.client.catalog import RemoteCatalog
from cladist.client.connection import ServerConnection
from cladist.compat.flags import Score
from cladist.core.errors import InputError, WrongState
from cladist.core.policy import FULL
from cladist.core.settings import Settings
from cladist.core.task import Task
from cladist.engine.control import Control
from cladist.report.progress import Lines
from cladist.runner import remote
from cladist.runner.catalogs import save_best
from cladist.runner.foreground import run_in_foreground
from cladist.runner.prepare import Mends
from cladist.runner.starts import starting
from cladist.tasks.files import read_text
from cladist.wire.resources import Json, duration, present
from cladist.wire.runs import ResumedRun, shared


def run(
    task: str,
    name: str | None,
    start_from: str | None,
    models: ModelFlags | None,
    groups: Sequence[object],
    adapt: Callable[[Task], Task],
) -> int:
    """``ae run``, with a server."""
    models = models or ModelFlags()
    if models.base_url:
        raise InputError("--base-url is for the operator: ae serve --model SPEC --base-url URL")
    loaded = adapt(task_from(task, replace(models, model=None), *groups))
    control = Control(Lines(sys.stderr))
    with connect() as server:
        chosen, catalog = _models(server, models.model), RemoteCatalog(server)
        loaded, earlier = starting(loaded, catalog, start_from, changes(*groups).get("params"))
        work = remote.start(server, loaded, chosen, control, name, earlier)
        return _conclude(catalog, run_in_foreground(work, control), loaded, control)


def resume(experiment: str, mends: Mends, models: ModelFlags | None, *groups: object) -> int:
    """``ae experiment resume``, with a server. Where the task is at hand, it evaluates too."""
    if models and (models.model or models.base_url):
        raise InputError("On a server, an experiment keeps its models. See: --start-from")
    wanted, control = changes(models, *groups), Control(Lines(sys.stderr))
    with connect() as server:
        catalog = RemoteCatalog(server)
        found = catalog.experiment(experiment)
        if task := catalog.started_here(found["id"]).task():
            work = remote.resume(server, found, task, wanted, control, mends)
            return _conclude(catalog, run_in_foreground(work, control), task, control)
        is_ours = found["policy"] == FULL.name
        if (
            shared(wanted) != wanted
            or wanted.keys() & {"evaluation", "workers"}
            or mends.task
            or mends.holdout
        ):
            raise InputError("The flags for the task and its evaluation go to ae worker.")
        if is_ours:
            run = ResumedRun(changes=wanted, rescore=mends.rescore)
            found = catalog.post("resume", run.plain(), found["id"])
            answer = {"done": True, "response": found}
        else:
            body = {"runSettings": _run_settings(wanted, rescore=mends.rescore)}
            answer = server.api("POST", f"{found['name']}:resume", body)
            found = catalog.experiment(experiment)
        output.note("\n".join(remote.opening_lines(found)))
        _report(answer, found)
    return 0


def _run_settings(wanted: Json, *, rescore: bool) -> Json:
    """Return the limits for the API. One that it cannot keep is refused, and never dropped."""
    budget = Settings().updated(wanted, "the options").budget
    others = budget.model_fields_set - {"max_programs", "max_duration"}
    if others or rescore or wanted.keys() - {"budget", "concurrency"}:
        raise InputError(
            "This experiment was created through the API, so a resume can change only "
            "--max-programs, --max-duration and --concurrency."
        )
    limit = budget.max_duration and duration(budget.max_duration)
    concurrency = wanted.get("concurrency")
    return present(
        {"maxPrograms": budget.max_programs, "concurrency": concurrency, "maxDuration": limit}
    )


def _conclude(catalog: RemoteCatalog, found: Json, task: Task, control: Control) -> int:
    folder = save_best(catalog, found["id"])
    summary = with_table(catalog, found, folder)
    text = partial(closing, {**found, "summary": summary}, task, folder, served=True)
    return conclude(summary, text, control)


def create(
    *,
    max_programs: Annotated[int, Parameter(help="The initial program included.")],
    concurrency: Annotated[int, Parameter(help="Candidates under way at once.")] = 4,
    title: str = "",
    problem: Annotated[str, Parameter(help="What the model is told.")] = "",
    problem_file: Annotated[Path | None, Parameter(help="The same, from a file.")] = None,
    language: str = "python",
    models: Annotated[
        list[str] | None, Parameter(help="NAME or name=NAME,weight=W. May be repeated.")
    ] = None,
    model: Annotated[list[str] | None, Parameter(show=False)] = None,
) -> None:
    """Create an experiment on a server, with no program yet."""
    if problem and problem_file:
        raise InputError("Give --problem or --problem-file, and not both.")
    if problem_file:
        path = problem_file.resolve()
        problem = read_text(path.parent, path.name)
    with connect() as server:
        config = {
            "title": title,
            "problemDescription": problem,
            "programLanguage": language,
            "runSettings": {"maxPrograms": max_programs, "concurrency": concurrency},
            "generationSettings": {"models": _models(server, models or model)},
        }
        parent = f"{server.target.session_name}/alphaEvolveExperiments"
        name = server.api("POST", parent, {"config": config})["name"]
        found = RemoteCatalog(server).experiment(name)
    step = _ae(f"experiment start {found['nickname']} --program-dir FOLDER --score SCORE")
    output.result(found, f"Created {found['nickname']}. Next: {step}")


def start(
    experiment: ExperimentName,
    /,
    *,
    program_dir: Annotated[Path, Parameter(help="Its Python files are the initial program.")],
    score: Score,
) -> None:
    """Give a server's new experiment its initial program and that program's score, and start it."""
    with connect() as server:
        found = RemoteCatalog(server).experiment(experiment)
        if found["state"] != "CREATED":
            raise WrongState(f"Cannot start experiment from state {found['state']}")
        if "initialAlphaEvolveProgram" in found:  # an earlier start was refused after its seed
            output.note(f"{experiment} has an initial program already, and keeps it.")
        else:
            seed = program_body(script_program(program_dir), scored(found, score))
            server.api("POST", f"{found['name']}/alphaEvolvePrograms", seed)
        _report(server.api("POST", f"{found['name']}:start"), found)


def _report(operation: Json, experiment: Json) -> None:
    name = experiment["nickname"]
    steps = [
        f"worker {name} TASK",
        f"worker {name} TASK --confirm",
        f"experiment run {name} --evaluator SCRIPT",
    ]
    lines = [f"{name} is {operation['response']['state']}. Evaluate its candidates with one of:"]
    output.result(operation, "\n  ".join([*lines, *map(_ae, steps)]))


def _models(server: ServerConnection, given: list[str] | None) -> list[Json]:
    profile = server.target
    return model_list(given or profile.models or [*filter(None, [profile.model])])


def _ae(command: str) -> str:
    return f"ae {command} --server {context.server}" if context.server else f"ae {command}"
