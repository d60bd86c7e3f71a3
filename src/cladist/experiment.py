"""``cladist.evolve`` and ``cladist.resume``."""

import os
import secrets
import sys
import warnings
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

from cladist.compat.load import load_task
from cladist.core.errors import InputError
from cladist.core.home import function_tasks_folder, store_location, user_settings
from cladist.core.settings.flags import FLAGS, changes_from
from cladist.core.task import Task
from cladist.engine.control import Control
from cladist.report.catalog import Catalog
from cladist.report.progress import Lines
from cladist.runner import runs
from cladist.runner.foreground import run_in_foreground
from cladist.runner.prepare import Mends
from cladist.runner.result import Result, result_of
from cladist.runner.starts import earlier_best
from cladist.store.store import Store
from cladist.tasks.function import function_source, function_task, is_function_task

Target = str | os.PathLike[str] | Callable[..., Any]
_ONLY_AT_THE_START = {
    *("name", "seed", "objective", "params", "start_from"),
    *(flag for flag, setting in FLAGS.items() if setting.startswith("repository.")),
}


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
    start_from: str | Result | None
    settings: Mapping[str, Any] | None
    store: str | None
    quiet: bool


class ResumeOptions(Options, total=False):
    """The further flags of ``ae experiment resume``."""

    task: str | os.PathLike[str] | None
    rescore: bool


def evolve(
    task: Target, score: Callable[..., Any] | None = None, **options: Unpack[Options]
) -> Result:
    """Improve a folder, a repository, a built-in problem or a function that ``score`` judges.

    Raise ``CladistError`` for a task that cannot run. A run that pauses or fails returns what it
    has, with a warning. Ctrl-C lets the work in flight finish, and is then raised.
    """
    control = _control(options)
    return _checked(_blocking(_evolve(task, score, options, control, own_loop=True), control))


async def evolve_async(
    task: Target, score: Callable[..., Any] | None = None, **options: Unpack[Options]
) -> Result:
    """Like ``evolve``. Cancelling it pauses the experiment."""
    return _checked(await _evolve(task, score, options, _control(options)))


def resume(experiment: str | Result, **options: Unpack[ResumeOptions]) -> Result:
    """Continue an experiment with its stored settings. Budgets count its whole life."""
    control = _control(options)
    return _checked(_blocking(_resume(experiment, options, control, own_loop=True), control))


async def resume_async(experiment: str | Result, **options: Unpack[ResumeOptions]) -> Result:
    """Like ``resume``. Cancelling it pauses the experiment."""
    return _checked(await _resume(experiment, options, _control(options)))


def _blocking(work: Coroutine[Any, Any, Result], control: Control) -> Result:
    result = run_in_foreground(work, control)
    if control.interrupted:
        raise KeyboardInterrupt(f"Continue with: cladist.resume({result.experiment!r})")
    return result


def _control(options: Options) -> Control:
    return Control(None if options.get("quiet") else Lines(sys.stderr))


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
    task = _task(target, score, options)
    with Store(store_location(options.get("store")), inline=own_loop) as store:
        start = options.get("start_from")
        earlier = earlier_best(task, Catalog(store), _nickname(start)) if start else None
        return _result(await runs.start(store, task, control, options.get("name"), earlier))


async def _resume(
    experiment: str | Result, options: ResumeOptions, control: Control, *, own_loop: bool = False
) -> Result:
    moved = options.pop("task", None)
    mends = Mends(
        Path(moved) if moved else None, options.pop("holdout", None), options.pop("rescore", False)
    )
    name, changes = _nickname(experiment), _changes("resume", options)
    given = {option for option, value in options.items() if value is not None}
    if fixed := given & _ONLY_AT_THE_START:
        raise InputError(
            f"resume() cannot change {', '.join(sorted(fixed))}. "
            f"Begin again from the best program: evolve(task, start_from={name!r}, ...)"
        )
    with Store(store_location(options.get("store")), inline=own_loop) as store:
        return _result(await runs.resume(store, name, changes, control, mends))


def _nickname(experiment: str | Result) -> str:
    return experiment.experiment if isinstance(experiment, Result) else experiment


def _result(ended: runs.Ended) -> Result:
    result = result_of(ended)
    if result.files and is_function_task(ended.records.task()):
        return replace(result, source=function_source(result.files))
    return result


def _changes(function: str, options: Options) -> dict[str, Any]:
    if unknown := options.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
        raise InputError(
            f"{function}() has no option {', '.join(sorted(unknown))}. It has: {known}. "
            "A task's parameters go in params={...}, and resume() continues an experiment."
        )
    flags = {name: value for name, value in options.items() if name in FLAGS}
    return changes_from(_plain(flags), _plain(options.get("settings") or {}))


def _plain(value: Any) -> Any:
    """Turn tuples, and NumPy's numbers and arrays, into the values that settings hold."""
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _task(target: Target, score: Callable[..., Any] | None, options: Options) -> Task:
    changes = _changes("evolve", options)
    if not callable(target):
        if score is not None:
            raise InputError("score= goes with a function. A task folder has its evaluator.py.")
        return load_task(
            target if isinstance(target, str) else Path(target), changes, user_settings()
        )
    if score is None:
        raise InputError("To evolve a function, say how to judge it: evolve(function, score=...).")
    folder = function_tasks_folder() / secrets.token_hex(4)
    return function_task(target, score, folder, changes, user_settings())
