"""The commands that create, start and resume a server's experiments."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from cladist.cli import output
from cladist.cli.context import context
from cladist.cli.describe import summary_text
from cladist.cli.leases import scored, script_program
from cladist.cli.options import ExperimentName, ModelFlags, changes, task_from
from cladist.cli.sources import connect
from cladist.client.bodies import model_list, program_body
from cladist.client.catalog import RemoteCatalog
from cladist.client.connection import Connection
from cladist.compat.flags import Score
from cladist.core.errors import InputError, WrongState
from cladist.core.settings import Settings
from cladist.engine.control import Control
from cladist.report.progress import Lines
from cladist.runner.foreground import run_in_foreground
from cladist.runner.remote import run_remote, run_settings, save_best
from cladist.tasks.files import read_text
from cladist.tasks.repository.snapshot import with_snapshot
from cladist.wire.resources import Json


def run(task: str, name: str | None, models: ModelFlags | None, *groups: object) -> int:
    """``ae run``, with a server."""
    models = models or ModelFlags()
    if models.base_url:
        raise InputError("--base-url is for the operator: ae serve --model SPEC --base-url URL")
    found_task = task_from(task, replace(models, model=None), *groups)
    control = Control(Lines(sys.stderr))
    with connect() as server, with_snapshot(found_task) as loaded:
        chosen = _models(server, models.model)
        found = run_in_foreground(run_remote(server, loaded, chosen, control, name), control)
        summary = found["summary"]
        folder = save_best(server, summary)
    lines = ["", summary_text(summary), ""]
    lines += [f"The best program is in {folder}", ""] * bool(folder)
    more = " --max-programs N" * (summary["stop_reason"] == "max_programs")
    steps = ["results patch {}", f"experiment resume {{}}{more}", "worker {} TASK"]
    lines += ["Next:", *(f"  {_ae(step.format(found['nickname']))}" for step in steps)]
    output.result(summary, "\n".join(lines))
    return output.exit_code(summary, interrupted=control.interrupted)


def resume(experiment: str, models: ModelFlags | None, *groups: object) -> int:
    """``ae experiment resume``, with a server. Workers do the evaluating."""
    wanted = changes(models and replace(models, model=None), *groups)
    if (models and models.model) or wanted.keys() - {"budget", "concurrency"}:
        raise InputError(
            "On a server, a resume can change --max-programs, --max-duration and --concurrency. "
            "The flags for evaluation go to ae worker."
        )
    settings = Settings().updated(wanted, "the options")
    limits = run_settings(settings.budget, wanted.get("concurrency"))
    with connect() as server:
        found = RemoteCatalog(server).experiment(experiment)
        _report(server.api("POST", f"{found['name']}:resume", {"runSettings": limits}), found)
    return 0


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


def _models(server: Connection, given: list[str] | None) -> list[Json]:
    profile = server.target
    return model_list(given or profile.models or [*filter(None, [profile.model])])


def _ae(command: str) -> str:
    return f"ae {command} --server {context.server}" if context.server else f"ae {command}"
