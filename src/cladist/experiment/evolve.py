"""``cladist.evolve`` and ``cladist.resume``."""

import warnings
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, Unpack

from cladist.core.errors import InputError
from cladist.engine.control import Control
from cladist.experiment.options import (
    ONLY_AT_THE_START,
    Options,
    ResumeOptions,
    Target,
    nickname_of,
    read_options,
    task_of,
)
from cladist.experiment.running import PythonRun, control_of
from cladist.runner.foreground import run_in_foreground
from cladist.runner.prepare import Mends
from cladist.runner.result import Result


def evolve(
    task: Target, score: Callable[..., Any] | None = None, **options: Unpack[Options]
) -> Result:
    """Improve a folder, a repository, a built-in problem or a function that ``score`` judges.

    Raise ``CladistError`` for a task that cannot run. A run that pauses or fails returns what it
    has, with a warning. Ctrl-C lets the work in flight finish, and is then raised.
    """
    control = control_of(options)
    return _checked(_blocking(_evolve(task, score, options, control, own_loop=True), control))


async def evolve_async(
    task: Target, score: Callable[..., Any] | None = None, **options: Unpack[Options]
) -> Result:
    """Like ``evolve``. Cancelling it pauses the experiment."""
    return _checked(await _evolve(task, score, options, control_of(options)))


def resume(experiment: str | Result, **options: Unpack[ResumeOptions]) -> Result:
    """Continue an experiment with its stored settings. Budgets count its whole life."""
    control = control_of(options)
    return _checked(_blocking(_resume(experiment, options, control, own_loop=True), control))


async def resume_async(experiment: str | Result, **options: Unpack[ResumeOptions]) -> Result:
    """Like ``resume``. Cancelling it pauses the experiment."""
    return _checked(await _resume(experiment, options, control_of(options)))


def _blocking(work: Coroutine[Any, Any, Result], control: Control) -> Result:
    result = run_in_foreground(work, control)
    if control.interrupted:
        raise KeyboardInterrupt(f"Continue with: cladist.resume({result.experiment!r})")
    return result


def _checked(result: Result) -> Result:
    if result.state != "COMPLETED" and result.message:
        warnings.warn(f"{result.experiment} is {result.state}: {result.message}", stacklevel=3)
    return result


async def _evolve(
    target: Target,
    score: Callable[..., Any] | None,
    options: Options,
    control: Control,
    *,
    own_loop: bool = False,
) -> Result:
    changes, supplied = read_options("evolve", options)
    task = task_of(target, score, changes)
    run = PythonRun(options, supplied, control, own_loop=own_loop)
    with run.store:
        return await run.start(task)


async def _resume(
    experiment: str | Result, options: ResumeOptions, control: Control, *, own_loop: bool = False
) -> Result:
    moved = options.pop("task", None)
    mends = Mends(
        Path(moved) if moved else None, options.pop("holdout", None), options.pop("rescore", False)
    )
    name, (changes, supplied) = nickname_of(experiment), read_options("resume", options)
    given = {option for option, value in options.items() if value is not None}
    if fixed := given & ONLY_AT_THE_START:
        raise InputError(
            f"resume() cannot change {', '.join(sorted(fixed))}. "
            f"Begin again from the best program: evolve(task, start_from={name!r}, ...)"
        )
    run = PythonRun(options, supplied, control, own_loop=own_loop)
    with run.store:
        return await run.resume(name, changes, mends)
