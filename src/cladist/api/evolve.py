"""``cladist.evolve``."""

import os
import secrets
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

from cladist.api.foreground import run_in_foreground
from cladist.api.result import Result, result_of
from cladist.api.runs import start
from cladist.api.starts import with_earlier_best
from cladist.core.errors import InputError
from cladist.core.home import home, store_location, user_settings
from cladist.core.settings.flags import FLAGS, changes_from
from cladist.core.task import Task
from cladist.engine.control import Control
from cladist.report.progress import Lines
from cladist.store.store import Store
from cladist.tasks.function import function_source, function_task
from cladist.tasks.load import load_task

Target = str | os.PathLike[str] | Callable[..., Any]


class Options(TypedDict, total=False):
    """The flags of ``ae run``. None counts as not given."""

    model: str | Sequence[str] | None
    base_url: str | None
    name: str | None
    seed: int | None
    max_programs: int | None
    max_calls: int | None
    max_cost: float | None
    max_duration: float | str | None
    target: float | None
    concurrency: int | None
    workers: int | None
    timeout: float | None
    memory_mb: int | None
    python: str | os.PathLike[str] | None
    ray: str | None
    tune: bool | None
    objective: str | None
    params: Mapping[str, Any] | None
    evolve: str | Sequence[str] | None
    test: str | None
    benchmark: str | None
    build: str | None
    holdout: str | None
    with_memory: bool | None
    start_from: str | None
    settings: Mapping[str, Any] | None
    store: str | None
    quiet: bool


def evolve(
    task: Target, score: Callable[..., Any] | None = None, **options: Unpack[Options]
) -> Result:
    """Improve a folder, a repository, a built-in problem or a function that ``score`` judges.

    Raise ``CladistError`` for a task that cannot run. A run that pauses or fails returns what it
    has, with a warning. Ctrl-C lets the work in flight finish, and is then raised.
    """
    control = _control(options)
    result = run_in_foreground(_evolve(task, score, options, control), control)
    if control.interrupted:
        raise KeyboardInterrupt(f"Continue with: ae experiment resume {result.experiment}")
    return _checked(result)


async def evolve_async(
    task: Target, score: Callable[..., Any] | None = None, **options: Unpack[Options]
) -> Result:
    """Like ``evolve``. Cancelling it pauses the experiment."""
    return _checked(await _evolve(task, score, options, _control(options)))


def _control(options: Options) -> Control:
    return Control(None if options.get("quiet") else Lines(sys.stderr))


def _checked(result: Result) -> Result:
    if result.state != "COMPLETED" and result.message:
        warnings.warn(f"{result.experiment} is {result.state}: {result.message}", stacklevel=3)
    return result


async def _evolve(
    target: Target, score: Callable[..., Any] | None, options: Options, control: Control
) -> Result:
    task = _task(target, score, options)
    with Store(store_location(options.get("store"))) as store:
        if earlier := options.get("start_from"):
            task = with_earlier_best(task, store, earlier)
        result = result_of(await start(store, task, control, options.get("name")))
    if callable(target) and result.files:
        return replace(result, source=function_source(result.files))
    return result


def _task(target: Target, score: Callable[..., Any] | None, options: Options) -> Task:
    if unknown := options.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
        raise InputError(f"evolve() has no option {', '.join(sorted(unknown))}. It has: {known}.")
    flags = {name: value for name, value in options.items() if name in FLAGS}
    changes = changes_from(flags, options.get("settings") or {})
    if not callable(target):
        if score is not None:
            raise InputError("score= goes with a function. A task folder has its evaluator.py.")
        return load_task(
            target if isinstance(target, str) else Path(target), changes, user_settings()
        )
    if score is None:
        raise InputError("To evolve a function, say how to judge it: evolve(function, score=...).")
    folder = home() / "tasks" / secrets.token_hex(4)
    return function_task(target, score, folder, changes, user_settings())
