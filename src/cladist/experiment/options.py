"""The options that the Python interface takes, and what a run needs from them."""

import os
import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from cladist.compat.load import load_task
from cladist.core.entry_points import OBJECT
from cladist.core.errors import InputError
from cladist.core.home import function_tasks_folder, user_settings
from cladist.core.protocols import Proposer, Strategy
from cladist.core.settings import merge
from cladist.core.settings.flags import FLAGS, changes_from
from cladist.core.task import Task
from cladist.engine.parts import Supplied
from cladist.experiment.outcomes import TrialOutcome
from cladist.llm.function import ModelFunction
from cladist.llm.providers import FUNCTION
from cladist.runner.result import Result
from cladist.tasks.function import function_task

Target = str | os.PathLike[str] | Callable[..., Any]
ONLY_AT_THE_START = {
    *("name", "seed", "objective", "params", "start_from"),
    *(flag for flag, setting in FLAGS.items() if setting.startswith("repository.")),
}
_METHODS = {"strategy": ("select", "observe"), "proposer": ("propose",)}


class Options(TypedDict, total=False):
    """The flags of ``ae run``, and what only Python can pass. None counts as not given."""

    model: str | ModelFunction | Sequence[str | ModelFunction] | None
    strategy: str | Strategy | None
    proposer: str | Proposer | None
    callback: Callable[[TrialOutcome], object] | None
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
    start_from: str | os.PathLike[str] | Result | None
    settings: Mapping[str, Any] | None
    store: str | None
    quiet: bool


class ResumeOptions(Options, total=False):
    """The further flags of ``ae experiment resume``."""

    task: str | os.PathLike[str] | None
    rescore: bool


def read_options(function: str, options: Options) -> tuple[dict[str, Any], Supplied]:
    """Return the changes to the settings, and the objects that those name."""
    if unknown := options.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
        raise InputError(
            f"{function}() has no option {', '.join(sorted(unknown))}. It has: {known}. "
            "A task's parameters go in params={...}, and resume() continues an experiment."
        )
    flags: dict[str, Any] = {name: value for name, value in options.items() if name in FLAGS}
    functions: dict[str, ModelFunction] = {}
    if models := options.get("model"):
        listed = models if isinstance(models, list | tuple) else [models]
        flags["model"] = [_named(it, functions) if callable(it) else it for it in listed]
    names, objects = {}, {}
    for kind, methods in _METHODS.items():
        plug_in: Any = options.get(kind)
        if plug_in is None or isinstance(plug_in, str):
            names[kind] = plug_in
        elif isinstance(plug_in, type) or not all(hasattr(plug_in, it) for it in methods):
            raise InputError(f"{kind}= takes a name, or an instance with {' and '.join(methods)}.")
        else:
            names[kind], objects[kind] = OBJECT + type(plug_in).__name__, plug_in
    changes = changes_from(_plain(flags), _plain(options.get("settings") or {}))
    if any(names.values()):
        changes = merge(changes, {"search": names})
    return changes, Supplied(objects.get("strategy"), objects.get("proposer"), functions)


def _named(function: ModelFunction, functions: dict[str, ModelFunction]) -> str:
    own = getattr(function, "__name__", type(function).__name__)
    name = f"{FUNCTION}:{re.sub(r'[^A-Za-z0-9_]', '', own) or 'function'}"
    name += f"_{len(functions) + 1}" * (name in functions)
    functions[name] = function
    return name


def _plain(value: Any) -> Any:
    """Turn tuples, and NumPy's numbers and arrays, into the values that settings hold."""
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def task_of(target: Target, score: Callable[..., Any] | None, changes: Mapping[str, Any]) -> Task:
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


def nickname_of(experiment: str | Result) -> str:
    return experiment.experiment if isinstance(experiment, Result) else experiment
