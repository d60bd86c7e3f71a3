"""``ae sweep``."""

from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

from cladist.cli import run
from cladist.cli.options import (
    BudgetFlags,
    EvaluationFlags,
    ModelFlags,
    StartFrom,
    TaskFlags,
    TaskName,
    task_from,
)
from cladist.cli.sources import is_remote, open_catalog
from cladist.core.errors import InputError, NotFound
from cladist.core.task import Task
from cladist.runner.sweep import read_ranges, swept


def sweep(
    task: TaskName,
    /,
    *,
    name: Annotated[
        str | None, Parameter(help="A nickname. The same sweep under the same name continues.")
    ] = None,
    start_from: StartFrom = None,
    about: TaskFlags | None = None,
    models: ModelFlags | None = None,
    budget: BudgetFlags | None = None,
    evaluation: EvaluationFlags | None = None,
) -> int:
    """Evolve one solver over a range of sizes, such as --param n=20..30, within one budget."""
    about = about or TaskFlags()
    sizes, params = read_ranges(about.param)
    groups = [replace(about, param=params), budget, evaluation]
    if name and _has_begun(name, swept(task_from(task, *groups), sizes)):
        if models and is_remote():  # there, an experiment keeps its models
            models = replace(models, model=None)
        return run.resume(name, models=models, budget=budget, evaluation=evaluation)
    return run.begin(task, name, start_from, models, groups, lambda loaded: swept(loaded, sizes))


def _has_begun(name: str, task: Task) -> bool:
    try:
        with open_catalog() as catalog:
            found = catalog.experiment(name)
    except NotFound:
        return False
    theirs = found["config"].get("title"), found["sizes"], found["params"]
    if theirs[0] == task.name and theirs[1] and theirs[1] != list(task.sizes):
        raise InputError(
            f"{name} sweeps other sizes. Choose another --name, and keep its objects and its "
            f"program with --start-from {name}."
        )
    return theirs == (task.name, list(task.sizes), task.settings.params)
