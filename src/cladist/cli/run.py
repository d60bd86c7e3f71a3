"""``ae run``, and the foreground work that it shares with ``ae experiment resume``."""

import sys
import warnings
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from cladist.cli import output
from cladist.cli.context import context
from cladist.cli.next_steps import closing, command
from cladist.cli.options import (
    BudgetFlags,
    EvaluationFlags,
    ExperimentName,
    ModelFlags,
    RepositoryFlags,
    StartFrom,
    TaskFlags,
    TaskName,
    changes,
    task_from,
)
from cladist.cli.sources import is_remote, open_store
from cladist.cli.tables import with_table
from cladist.core.task import Task
from cladist.engine.control import Control
from cladist.report.catalog import Catalog
from cladist.report.progress import Lines, Progress
from cladist.runner import runs
from cladist.runner.foreground import run_in_foreground
from cladist.runner.prepare import Mends
from cladist.runner.starts import starting
from cladist.store.store import Store
from cladist.wire.resources import Json


def run(
    task: TaskName,
    /,
    *,
    name: Annotated[str | None, Parameter(help="A nickname for the experiment.")] = None,
    start_from: StartFrom = None,
    about: TaskFlags | None = None,
    repository: RepositoryFlags | None = None,
    models: ModelFlags | None = None,
    budget: BudgetFlags | None = None,
    evaluation: EvaluationFlags | None = None,
) -> int:
    """Evolve a task. With no model, the model-free search runs and nothing is spent."""
    return begin(task, name, start_from, models, [about, repository, budget, evaluation])


def begin(
    task: str,
    name: str | None,
    start_from: str | None,
    models: ModelFlags | None,
    groups: Sequence[object],
    adapt: Callable[[Task], Task] = lambda task: task,
) -> int:
    if is_remote():
        from cladist.cli import remote

        return remote.run(task, name, start_from, models, groups, adapt)
    loaded, params = adapt(task_from(task, models, *groups)), changes(*groups).get("params")
    with open_store(inline=True) as store:
        loaded, earlier = starting(loaded, Catalog(store), start_from, params)
        return _attend(store, lambda control: runs.start(store, loaded, control, name, earlier))


def resume(
    experiment: ExperimentName,
    /,
    *,
    task: Annotated[Path | None, Parameter(help="The task's folder, if it has moved.")] = None,
    holdout: Annotated[str | None, Parameter(help="A mended held-out benchmark.")] = None,
    rescore: Annotated[
        bool, Parameter(help="Score the stored programs again, under a mended evaluator.")
    ] = False,
    models: ModelFlags | None = None,
    budget: BudgetFlags | None = None,
    evaluation: EvaluationFlags | None = None,
) -> int:
    """Continue an experiment with its stored settings. Budgets count its whole life."""
    mends = Mends(task, holdout, rescore)
    if is_remote():
        from cladist.cli import remote

        return remote.resume(experiment, mends, models, budget, evaluation)
    wanted = changes(models, budget, evaluation)
    with open_store(inline=True) as store:
        return _attend(
            store, lambda control: runs.resume(store, experiment, wanted, control, mends)
        )


def _attend(store: Store, work: Callable[[Control], Coroutine[Any, Any, runs.Ended]]) -> int:
    with _display() as display, warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: display.notice(f"Warning: {message}")
        control = Control(display)
        try:
            ended = run_in_foreground(work(control), control)
        except KeyboardInterrupt:
            if display.experiment:
                again = command("experiment resume", display.experiment.nickname)
                display.notice(f"Continue with: {again}")
            raise
    found = Catalog(store).experiment(ended.records.id)
    summary = with_table(Catalog(store), found, ended.folder)
    text = partial(closing, {**found, "summary": summary}, ended.records.task(), ended.folder)
    return conclude(summary, text, control)


def conclude(summary: Json, text: Callable[[], str], control: Control) -> int:
    """Print how a run has ended, and return the exit code."""
    if context.json and summary["message"]:
        output.note(summary["message"])
    output.result(summary, text)
    return output.exit_code(summary, interrupted=control.interrupted)


@contextmanager
def _display() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Lines(sys.stderr)
        return
    from rich.console import Console

    from cladist.cli.live import LiveView

    view = LiveView(Console(stderr=True))
    with view.live:
        yield view
