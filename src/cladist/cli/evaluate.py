"""``ae program evaluate``, for a task or for a lone evaluator script."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from cladist.cli import check, output
from cladist.cli.google import Backend, check_backend, program_reference
from cladist.cli.options import EvaluationFlags, RepositoryFlags, TaskFlags, changes
from cladist.cli.sources import open_catalog
from cladist.client.bodies import files_of
from cladist.core.errors import InputError
from cladist.core.home import user_settings
from cladist.core.settings import merge
from cladist.core.task import Task
from cladist.tasks.config import with_options
from cladist.tasks.lone_script import SCRIPT_SETTINGS, script_task, with_script

_SCRIPT = Group("A script in Google's format, in place of TASK", sort_key=4)


def evaluate(
    task: Annotated[str | None, Parameter(help="A folder, or a built-in problem.")] = None,
    /,
    *,
    evaluator: Annotated[Path | None, Parameter(help="The script.", group=_SCRIPT)] = None,
    program: Annotated[
        Path | None,
        Parameter(name=("--program-file", "--program-dir"), help="The program.", group=_SCRIPT),
    ] = None,
    program_name: Annotated[str | None, Parameter(help="A stored program.", group=_SCRIPT)] = None,
    experiment: Annotated[str | None, Parameter(show=False)] = None,
    backend: Backend = "local",
    work_dir: Annotated[Path | None, Parameter(show=False)] = None,
    about: TaskFlags | None = None,
    repository: RepositoryFlags | None = None,
    evaluation: EvaluationFlags | None = None,
) -> int:
    """Score a task's initial program. The exit code is 1 if it fails a gate."""
    check_backend(backend)
    if work_dir:
        output.note("--work-dir is not used: each evaluation has a new folder in the sandbox.")
    if task and not (evaluator or program or program_name):
        return check.evaluate(task, about=about, repository=repository, evaluation=evaluation)
    wanted = merge(SCRIPT_SETTINGS, changes(about, evaluation))
    if evaluator and program and not (task or program_name):
        loaded = script_task(evaluator, program, wanted, user_settings())
    elif evaluator and program_name and not (task or program):
        with open_catalog() as catalog:
            files = files_of(catalog.program(program_reference(program_name, experiment)))
        bare = Task(name=program_name, files=files, settings=with_options(user_settings(), wanted))
        loaded = with_script(bare, evaluator)
    else:
        raise InputError(
            "Give a TASK, or --evaluator with one of --program-file, --program-dir and "
            "--program-name."
        )
    return check.report_evaluation(loaded)
