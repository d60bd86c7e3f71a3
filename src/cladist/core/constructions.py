"""Mathematical objects that are verified apart from the programs that find them."""

import json
import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

DOCUMENT, PICTURE = "construction.json", "picture.svg"
RERUN, POLISH = "rerun", "polish"
"""The proposers that run a program again, and that move the best object's numbers."""

Size = Mapping[str, Any]
"""The parameters that differ from the task's own."""

_IMPROVE = re.compile(r"^def improve\s*\((?:(?!\n\S|:\s*\n).)*?\bsubmit\b", re.M | re.S)


@dataclass(frozen=True, slots=True)
class Construction:
    """An object that the task's verifier has accepted."""

    score: float
    document: bytes
    """JSON, with ``parameters`` and ``construction``."""
    params: Mapping[str, Any] = field(default_factory=dict)
    size: Size = field(default_factory=dict)
    summary: str = ""
    """Its shapes and ranges, for prompts."""
    reals: int = 0
    """How many of its numbers are floats, which polishing can move."""
    picture: bytes | None = None


@dataclass(frozen=True, slots=True)
class Standing:
    """A stored construction, without its data."""

    number: int
    size: Size
    params: Mapping[str, Any]
    score: float
    program: int
    """The program that found it."""
    given: bool
    """The user brought it, or the initial program made it from nothing."""
    summary: str


@dataclass(frozen=True, slots=True)
class Handed:
    document: bytes
    score: float | None = None
    """None for an object of another size."""


@dataclass(frozen=True, slots=True)
class Assignment:
    """What a job does about constructions."""

    size: Size = field(default_factory=dict)
    seed: int = 0
    objects: tuple[Handed, ...] = ()
    """The best first."""
    floor: float | None = None
    """The score of a program that only hands back what it was given."""
    polish: Mapping[str, float] | None = None
    """Move the first object's numbers, with these ``steps``, this ``heat`` and so on."""
    verify: bool = False
    """Only verify the first object."""


on_found: ContextVar[Callable[[tuple[Construction, ...]], object]] = ContextVar(
    "on_found", default=lambda _: None
)
"""A worker sets this around an evaluation, to be told of its best object before it ends."""


def improves(files: Mapping[str, str]) -> bool:
    """Tell whether a program takes objects to build on, in ``improve(..., submit)``."""
    return any(name.endswith(".py") and _IMPROVE.search(text) for name, text in files.items())


def key_of(size: Size) -> str:
    return json.dumps(size, sort_keys=True)


def label_of(size: Size) -> str:
    return ",".join(f"{name}={value}" for name, value in size.items())


def size_of(params: Mapping[str, Any], home: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if home.get(name) != value}
