"""``ae run``, and the foreground work that it shares with ``ae experiment resume``."""

import shlex
import sys
import warnings
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from math import ceil, inf
from textwrap import shorten
from typing import Annotated, Any

from cyclopts import Parameter

from cladist.cli import output
from cladist.cli.context import context
from cladist.cli.describe import summary_text
from cladist.cli.options import (
    BudgetFlags,
    EvaluationFlags,
    ExperimentName,
    ModelFlags,
    RepositoryFlags,
    TaskFlags,
    TaskName,
    changes,
    task_from,
)
from cladist.cli.sources import is_remote, open_store
from cladist.core.home import results_folder
from cladist.core.task import Task
from cladist.engine.control import Control
from cladist.report.answer import beside_record
from cladist.report.folder import ARTIFACTS
from cladist.report.progress import Lines, Progress
from cladist.runner import runs
from cladist.runner.defaults import has_default_budget
from cladist.runner.foreground import run_in_foreground
from cladist.runner.result import Result, result_of
from cladist.runner.starts import with_earlier_best
from cladist.store.experiment_store import ExperimentStore

_CONSTRUCTION = "construction.json"
_BUDGETS = ("max_programs", "max_calls", "max_cost", "max_duration", "target")


def run(
    task: TaskName,
    /,
    *,
    name: Annotated[str | None, Parameter(help="A nickname for the experiment.")] = None,
    start_from: Annotated[
        str | None, Parameter(help="Also start from the best program of this experiment.")
    ] = None,
    about: TaskFlags | None = None,
    repository: RepositoryFlags | None = None,
    models: ModelFlags | None = None,
    budget: BudgetFlags | None = None,
    evaluation: EvaluationFlags | None = None,
) -> int:
    """Evolve a task. With no model, the model-free search runs and nothing is spent."""
    if is_remote() and not start_from:
        from cladist.cli import remote

        return remote.run(task, name, models, about, repository, budget, evaluation)
    loaded = task_from(task, about, repository, models, budget, evaluation)
    with open_store(inline=True) as store:
        if start_from:
            loaded = with_earlier_best(loaded, store, start_from)
        return _attend(lambda control: runs.start(store, loaded, control, name))


def resume(
    experiment: ExperimentName,
    /,
    *,
    models: ModelFlags | None = None,
    budget: BudgetFlags | None = None,
    evaluation: EvaluationFlags | None = None,
) -> int:
    """Continue an experiment with its stored settings. Budgets count its whole life."""
    if is_remote():
        from cladist.cli import remote

        return remote.resume(experiment, models, budget, evaluation)
    wanted = changes(models, budget, evaluation)
    with open_store(inline=True) as store:
        records = store.find(experiment)
        return _attend(lambda control: runs.resume(records, wanted, control))


def _attend(work: Callable[[Control], Coroutine[Any, Any, ExperimentStore]]) -> int:
    with _display() as display, warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: display.notice(f"Warning: {message}")
        control = Control(display)
        try:
            records = run_in_foreground(work(control), control)
        except KeyboardInterrupt:
            if display.experiment:
                display.notice(
                    f"Continue with: {_ae('experiment resume', display.experiment.nickname)}"
                )
            raise
    result = result_of(records)
    output.result(result.to_json(), lambda: _closing(result, records.task()))
    if context.json and result.message:
        output.note(result.message)
    return output.exit_code(result.to_json(), interrupted=control.interrupted)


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


def _closing(result: Result, task: Task) -> str:
    lines = ["", summary_text(result.to_json())]
    if result.best_score is not None:
        if standing := beside_record(task, result):
            lines.append(f"  {standing}")
        lines += ["", f"The best program is in {results_folder(result.experiment)}"]
        if result.artifacts:
            saved = shorten(", ".join(result.artifacts), 80, placeholder=" ...")
            lines.append(f"What its evaluator saved is there under {ARTIFACTS}/: {saved}")
    steps = [f"  {command}  # {purpose}" for command, purpose in _next_steps(result, task)]
    return "\n".join([*lines, "", "Next:", *steps] if steps else lines)


def _next_steps(result: Result, task: Task) -> list[tuple[str, str]]:
    steps = []
    if result.verdict != "no_gain":
        steps.append((_ae("results patch", result.experiment), "the change, as a diff"))
        if task.checkout:
            steps.append((_ae("results apply", result.experiment), "make it in your files"))
            report = _ae("results report", result.experiment)
            steps.append((f"{report} --markdown", "describe it for a pull request"))
    elif result.failed:
        steps.append((_ae("results failed", result.experiment), "why programs failed"))
    if b'"problem":' in result.artifacts.get(_CONSTRUCTION, b""):  # a user's own names none
        path = shlex.quote(str(results_folder(result.experiment) / ARTIFACTS / _CONSTRUCTION))
        steps.append((f"ae problems verify {path}", "check the construction"))
    if result.stop_reason == "rejections":
        steps.append((_ae("results rejected", result.experiment), "why replies were refused"))
    resume = _ae("experiment resume", result.experiment)
    if result.stop_reason in _BUDGETS:
        limit = getattr(task.settings.budget, result.stop_reason)
        if result.stop_reason == "max_programs":
            limit = max(limit, result.programs)
        more = "SCORE" if result.stop_reason == "target" else f"{2 * limit or 1:.10g}"
        flag = result.stop_reason.replace("_", "-")
        steps.append((f"{resume} --{flag} {more}", "search on"))
    elif result.state != "COMPLETED":
        steps.append((resume, "continue"))
    if not task.settings.models:
        flags = "--model openai:gpt-5 --max-calls 20"
        if not has_default_budget(task.settings):  # which any new limit replaces
            if (task.settings.budget.max_programs or inf) < result.programs + 20:
                flags += f" --max-programs {result.programs + 20}"
            if result.stop_reason == "max_duration":
                flags += f" --max-duration {ceil(result.elapsed_s / 60) + 30}m"
        steps.append((f"{resume} {flags}", "go on with a model"))
    return steps


def _ae(command: str, nickname: str) -> str:
    store = f" --store {shlex.quote(context.store)}" if context.store else ""
    store = store or " --server none" * (context.server is not None)
    return f"ae {command} {nickname}{store if '@' not in store else ' --store URL'}"
