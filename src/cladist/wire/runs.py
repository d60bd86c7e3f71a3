"""What ``ae run --server`` tells a server, which is never an endpoint, a key or what to execute."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import JsonValue, model_validator

from cladist.core.errors import InputError
from cladist.core.evaluation import Evaluation
from cladist.core.settings import Settings
from cladist.core.settings.evaluation import Tier
from cladist.core.task import Task
from cladist.source.blocks import MAX_PROGRAM_CHARS, check_program
from cladist.wire.jobs import Body, check_evaluation, check_files
from cladist.wire.programs import check_size

# The search reads these. What the repository's commands are is only told to the model.
_SHARED: dict[str, Any] = {
    **dict.fromkeys(("objective", "seed", "concurrency", "workers", "params", "budget"), True),
    **dict.fromkeys(("prompt", "search", "agent", "rubrics"), True),
    "evaluation": {
        *("penalty", "carry", "timeout", "allowance", "improve", "memory_mb", "forbidden_names")
    },
    "sandbox": {"network", "gpu"},
    "repository": {"evolve", "test", "benchmark", "build", "with_memory"},
}


def shared(changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the part of some nested settings that a server takes."""
    found = {name: value for name, value in changes.items() if name in _SHARED}
    for name, keys in _SHARED.items():
        if keys is not True and isinstance(found.get(name), Mapping):
            found[name] = {key: value for key, value in found[name].items() if key in keys}
    if isinstance(params := found.get("params"), Mapping):  # the others are our adapters'
        found["params"] = {name: value for name, value in params.items() if name[:1] != "_"}
    return found


_MOST_SOURCE_CHARS = 4_000_000


def for_server(task: Task) -> Task:
    """Return the task without its evaluator, and without all that is about this machine."""
    settings = Settings.model_validate(shared(task.settings.model_dump(exclude_unset=True)))
    checkout = task.checkout and task.checkout.model_copy(
        update={"root": Path(), "texts": _sources(task)}
    )
    dropped: dict[str, object] = {"scorer": None, "notices": (), "fingerprints": {}}
    return task.model_copy(update={"checkout": checkout, "settings": settings, **dropped})


def _sources(task: Task) -> dict[str, str]:
    """Return as much of the code that may change as fits, first what the benchmark runs."""
    assert task.checkout
    manifest, texts, room = task.checkout.manifest, {}, _MOST_SOURCE_CHARS
    for path in dict.fromkeys([*manifest.timed, *manifest.sources] if manifest.open else ()):
        if (
            path not in task.files
            and (text := task.original(path)) is not None
            and len(text) <= room
        ):
            texts[path], room = text, room - len(text)
    return texts


class NewProgram(Body):
    files: dict[str, str]
    description: str = ""
    artifacts: dict[str, bytes] = {}

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        _check_program(self.files)
        check_files(self.artifacts)
        return self


class EvaluatorFacts(Body):
    """What is known of the machine that evaluates."""

    sandbox: Tier
    has_holdout: bool
    isolates: bool = False
    """It can keep an agent's programs from the evaluator and its data."""


class NewRun(Body):
    parent: str
    nickname: str | None = None
    models: list[dict[str, JsonValue]] = []
    task: Task
    first: Evaluation
    earlier: NewProgram | None = None
    evaluator: EvaluatorFacts

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        _check_settings(self.task.settings.model_dump(exclude_defaults=True))
        for files in (self.task.files, *self.task.starts):
            _check_program(files)
        check_evaluation(self.first)
        return self


class ResumedRun(Body):
    changes: dict[str, JsonValue] = {}
    rescore: bool = False
    new_holdout: bool = False
    evaluator: EvaluatorFacts | None = None

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        _check_settings(self.changes)
        return self


def _check_settings(given: Mapping[str, Any]) -> None:
    taken = shared(given)
    if refused := [name for name, value in given.items() if taken.get(name) != value]:
        raise InputError(
            f"A server does not take these settings, or all of them: {', '.join(refused):.200}. "
            "Models belong to its operator, and the evaluation to the workers."
        )


def _check_program(files: Mapping[str, str]) -> None:
    check_files(files)
    check_size("A program's source", "".join(files.values()), MAX_PROGRAM_CHARS)
    check_program(files)
