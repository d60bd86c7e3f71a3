"""``ae worker``, and ``ae experiment run``, which is the same for a lone evaluator script."""

import shlex
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from cladist.cli import output
from cladist.cli.describe import summary_text
from cladist.cli.options import (
    EvaluationFlags,
    ExperimentName,
    RepositoryFlags,
    TaskFlags,
    TaskName,
    changes,
    task_from,
)
from cladist.cli.sources import connect
from cladist.client.catalog import RemoteCatalog
from cladist.compat.flags import Backend, check_backend
from cladist.compat.lone_script import SCRIPT_SETTINGS, with_script
from cladist.core.errors import InputError
from cladist.core.home import user_settings
from cladist.core.settings import merge
from cladist.core.task import Task
from cladist.engine.control import Control
from cladist.report.progress import Lines
from cladist.runner.foreground import run_in_foreground
from cladist.runner.working import RemoteWorker, WorkerCounts
from cladist.tasks.config import with_options
from cladist.tasks.repository.snapshot import with_snapshot


def worker(
    experiment: ExperimentName,
    task: TaskName,
    /,
    *,
    wait: Annotated[
        bool, Parameter(help="Wait for a server or an experiment that is not there yet.")
    ] = False,
    confirm: Annotated[
        bool, Parameter(help="At the end, measure the winner again. It needs the role editor.")
    ] = False,
    about: TaskFlags | None = None,
    repository: RepositoryFlags | None = None,
    evaluation: EvaluationFlags | None = None,
) -> int:
    """Evaluate a server's experiment with a task's evaluator, until the experiment ends."""
    with with_snapshot(task_from(task, about, repository, evaluation)) as loaded:
        return _work(experiment, loaded, wait=wait, confirm=confirm)


def run(
    experiment: ExperimentName,
    /,
    *,
    evaluator: Annotated[Path, Parameter(help="A script that takes --output-file.")],
    max_iterations: Annotated[
        int, Parameter(help="Stop after this many programs.", validator=validators.Number(gte=0))
    ] = 0,
    extra_evaluator_args: Annotated[
        str, Parameter(help="More arguments for the script.", allow_leading_hyphen=True)
    ] = "",
    dashboard: Annotated[Path | None, Parameter(help="A Markdown file for the counts.")] = None,
    backend: Backend = "local",
    evaluation: EvaluationFlags | None = None,
) -> int:
    """Evaluate a server's experiment with a script."""
    check_backend(backend)
    try:
        arguments = shlex.split(extra_evaluator_args)
    except ValueError as error:
        raise InputError(f"Cannot read --extra-evaluator-args: {error}.") from None
    settings = with_options(user_settings(), merge(SCRIPT_SETTINGS, changes(evaluation)))
    task = with_script(Task(name=experiment, files={}, settings=settings), evaluator, arguments)

    def write(tally: WorkerCounts) -> None:
        if dashboard:
            rows = "".join(f"| {name} | {value} |\n" for name, value in asdict(tally).items())
            with suppress(OSError):  # no reason to drop a result
                dashboard.write_text(f"# {experiment}\n\n| | |\n|---|---|\n{rows}", "utf-8")

    if dashboard:
        dashboard.touch()
    return _work(experiment, task, max_iterations or None, write)


def _work(
    reference: str,
    task: Task,
    limit: int | None = None,
    on_progress: Callable[[WorkerCounts], None] = lambda _: None,
    *,
    wait: bool = False,
    confirm: bool = False,
) -> int:
    control = Control(Lines(sys.stderr))
    with connect() as server, _terminations() as terminated:
        remote = RemoteWorker(server, control, limit=limit, on_progress=on_progress)
        tally = run_in_foreground(
            remote.join(reference, task, early=wait, confirm=confirm), control
        )
        if confirm and not control.interrupted:
            output.note(summary_text(RemoteCatalog(server).experiment(reference)["summary"]))
    output.result(asdict(tally), str(tally))
    return output.INTERRUPTED if control.interrupted and not terminated else 0


@contextmanager
def _terminations() -> Iterator[list[int]]:
    """Collect each SIGTERM, which is how a service is stopped in the ordinary way."""
    seen: list[int] = []

    def handle(number: int, _: object) -> None:
        seen.append(number)
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGTERM, handle)
    try:
        yield seen
    finally:
        signal.signal(signal.SIGTERM, before)
