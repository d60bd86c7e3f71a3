"""The flags that several commands share."""

import tomllib
from dataclasses import dataclass, field
from typing import Annotated, Any

from cyclopts import Group, Parameter

from cladist.compat.load import load_task
from cladist.core.errors import InputError
from cladist.core.home import user_settings
from cladist.core.settings import merge
from cladist.core.settings.flags import FLAGS, changes_from, nested
from cladist.core.task import Task
from cladist.llm.spec import parse_spec

TaskName = Annotated[str, Parameter(help="A task's folder, a repository or a built-in problem.")]
ExperimentName = Annotated[str, Parameter(help="An experiment's nickname, id or full name.")]
StartFrom = Annotated[
    str | None, Parameter(help="Also start from an experiment's best, or a construction's file.")
]
ProgramName = Annotated[str, Parameter(help="A program's id or full name, or NICKNAME-NUMBER.")]


@Parameter(name="*", group=Group("Models", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    model: list[str] | None = None
    """provider:name, or name=provider:name,weight=W,temperature=T. Repeat it for an ensemble."""
    base_url: str | None = None
    """The server of the openai: models."""
    concurrency: int | None = None
    """Model calls in flight (default 4)."""
    no_tune: bool = False
    """Turn off every model-free proposal."""


@Parameter(name="*", group=Group("Budget", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class BudgetFlags:
    max_programs: int | None = None
    """Evaluated programs, the initial one included."""
    max_calls: int | None = None
    """Model replies of every kind."""
    max_cost: float | None = None
    """US dollars."""
    max_duration: str | None = None
    """Running time, such as 90s, 30m or 8h."""
    target: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None
    """Stop once this score is reached."""


@Parameter(name="*", group=Group("Evaluation", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class EvaluationFlags:
    workers: int | None = None
    """Evaluations at once (default: the usable cores)."""
    timeout: str | None = None
    """Seconds for one evaluation (default 300)."""
    memory_mb: int | None = None
    """Memory for one evaluation."""
    python: str | None = None
    """The interpreter that has the task's packages."""
    ray: str | None = None
    """Evaluate on this Ray cluster: HOST:PORT, ray://HOST:PORT, auto, or none."""
    set: list[str] = field(default_factory=list)
    """Any setting, as in search.islands=4. May be repeated."""


@Parameter(name="*", group=Group("Task", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class TaskFlags:
    objective: str | None = None
    """The metric to maximise."""
    param: list[str] = field(default_factory=list)
    """A parameter of the task, as in n=32. May be repeated."""
    seed: int | None = None
    """With --concurrency 1 --workers 1, the same seed and replies give the same run."""


@Parameter(name="*", group=Group("Repository", sort_key=0.5))
@dataclass(frozen=True, kw_only=True)
class RepositoryFlags:
    evolve: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None
    """What to improve: PATH or PATH:FUNCTION. Takes several. By default a profile chooses."""
    test: str | None = None
    """The command that a correct program passes."""
    benchmark: str | None = None
    """The command that is timed, or that prints its metrics as JSON."""
    build: str | None = None
    """A command to run before both."""
    holdout: str | None = None
    """A second benchmark, which the search never sees. It decides the verdict."""
    with_memory: bool | None = None
    """Make the benchmark's peak memory a second objective."""


def changes(*groups: object) -> dict[str, Any]:
    """Return the settings that these groups of flags ask for."""
    given = {name: value for group in groups if group for name, value in vars(group).items()}
    settings: dict[str, Any] = {}
    for name, value in _assignments("--set", given.get("set", [])).items():
        settings = merge(settings, nested(name, value))
    flags = {name: value for name, value in given.items() if name in FLAGS}
    flags["params"] = _assignments("--param", given.get("param", [])) or None
    flags["tune"] = False if given.get("no_tune") else None
    if specs := given.get("model"):
        flags["model"] = [parse_spec(spec).model_dump(exclude_unset=True) for spec in specs]
    return changes_from(flags, settings)


def task_from(target: str, *groups: object) -> Task:
    return load_task(target, changes(*groups), user_settings())


def _assignments(flag: str, texts: list[str]) -> dict[str, Any]:
    values = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or not name.strip():
            raise InputError(f"{flag} takes NAME=VALUE, and got {text!r:.80}.")
        try:
            values[name.strip()] = tomllib.loads(f"value = {value}")["value"]
        except (ValueError, RecursionError):  # text needs no quotes here
            values[name.strip()] = value
    return values
