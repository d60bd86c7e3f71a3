"""The settings that have a flag of their own, on the command line and in ``evolve``."""

import os
from collections.abc import Mapping
from typing import Any

from cladist.core.settings import merge

FLAGS = {
    "model": "models",
    "base_url": "base_url",
    "seed": "seed",
    "objective": "objective",
    "params": "params",
    "concurrency": "concurrency",
    "workers": "workers",
    "max_programs": "budget.max_programs",
    "max_calls": "budget.max_calls",
    "max_cost": "budget.max_cost",
    "max_duration": "budget.max_duration",
    "target": "budget.target",
    "timeout": "evaluation.timeout",
    "memory_mb": "evaluation.memory_mb",
    "python": "evaluation.python",
    "ray": "ray.address",
    "tune": "search.tune",
    "evolve": "repository.evolve",
    "test": "repository.test",
    "benchmark": "repository.benchmark",
    "build": "repository.build",
    "holdout": "repository.holdout",
    "with_memory": "repository.with_memory",
}


def changes_from(flags: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return nested settings, with the flags that were given laid over them."""
    changes = dict(settings)
    for flag, value in flags.items():
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        elif flag == "model" and isinstance(value, str):
            value = [value]
        if value is not None:
            changes = merge(changes, nested(FLAGS[flag], value))
    return changes


def nested(name: str, value: Any) -> dict[str, Any]:
    """Turn ``"a.b"`` and a value into ``{"a": {"b": value}}``."""
    first, dot, rest = name.partition(".")
    return {first: nested(rest, value) if dot else value}
