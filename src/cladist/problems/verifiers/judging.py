"""What the evaluators share: read the task's parameters, verify a construction and save it."""

import json
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cladist import Candidate

from .data import Fields, describe

Allowed = range | tuple[str, ...]


class WrongParameter(ValueError):
    """A fault of the task or the file, which no construction can cure."""


@dataclass(frozen=True)
class Problem:
    name: str
    verify: Callable[..., float]
    """Takes the construction, then the parameters by name. Returns the value or raises Invalid."""
    parameters: Mapping[str, Allowed | None] = field(default_factory=dict)
    """What each may be. None leaves the check to ``verify``."""
    draw: Callable[[Fields], str] | None = None
    forgives_rounding: bool = False
    """Whether ``verify`` takes a ``slack``. Files get one; candidates never do."""
    defaults: Fields = field(default_factory=dict)
    """The parameters that a file may leave out."""


def read_params(given: Fields, **rules: Allowed | None) -> dict[str, Any]:
    """Return the parameters if they are exactly those named, each with an allowed value."""
    for name in given:
        if name not in rules:
            known = ", ".join(rules) or "none"
            raise WrongParameter(f"Unknown parameter {reprlib.repr(name)}. Known: {known}.")
    return {name: _read_param(given, name, allowed) for name, allowed in rules.items()}


def _read_param(given: Fields, name: str, allowed: Allowed | None) -> Any:
    if name not in given:
        raise WrongParameter(f"The parameter {name} is missing.")
    value = given[name]
    if allowed is None:
        return value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is type(allowed[0]) and value in allowed:
        return value
    wanted = (
        f"an integer from {describe(allowed)}"
        if isinstance(allowed, range)
        else f"one of {', '.join(allowed)}"
    )
    raise WrongParameter(f"The parameter {name} must be {wanted}, not {reprlib.repr(value)}.")


class Verifier:
    """A problem's ``verify_construction``. ``sign`` turns its value into a score to maximise."""

    def __init__(self, problem: Problem, objective: str, sign: int) -> None:
        self.problem = problem.name
        """The name under which ``ae problems verify`` knows the saved objects."""
        self._problem, self._objective, self._sign = problem, objective, sign

    def __call__(self, construction: Fields, params: Fields, slack: float = 0) -> dict[str, float]:
        rules, given = self._problem.parameters, {**self._problem.defaults, **params}
        parameters = read_params({name: given[name] for name in rules if name in given}, **rules)
        if self._problem.forgives_rounding:
            parameters["slack"] = slack
        return {self._objective: self._sign * self._problem.verify(construction, **parameters)}


def hooks(
    problem: Problem, objective: str, sign: int = 1
) -> tuple[Verifier, Callable[[Fields], str] | None]:
    """Return an evaluator's ``verify_construction`` and ``draw_construction``."""
    return Verifier(problem, objective, sign), problem.draw


def judge(program: Candidate, problem: Problem, params: Fields, construction: Fields) -> float:
    """Verify and save an object that is only an example of the program's work."""
    parameters = {name: params[name] for name in problem.parameters}
    value = problem.verify(construction, **parameters)
    document = {"problem": problem.name, "parameters": parameters, "construction": construction}
    text = json.dumps(document, separators=(",", ":"), default=lambda array: array.tolist())
    program.save("construction.json", text)
    return value
