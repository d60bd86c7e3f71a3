"""Verify a construction file, whoever wrote it."""

import gzip
import json
import reprlib
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cladist import Invalid

from . import bins, caps, circles, hermite, hexagons, kissing, matmul, points, steps, sums
from .data import Fields
from .judging import WrongParameter, read_params

PROBLEMS = {
    problem.name: problem
    for problem in (
        bins.BIN_PACKING,
        caps.CAP_SET,
        circles.RECTANGLE,
        circles.SQUARE,
        hermite.UNCERTAINTY,
        hexagons.HEXAGONS,
        kissing.KISSING,
        matmul.MATMUL,
        points.CONVEX,
        points.DISTANCE_RATIO,
        points.TRIANGLE,
        steps.AUTOCORR1,
        steps.AUTOCORR2,
        steps.AUTOCORR3,
        steps.ERDOS,
        sums.SUMS,
    )
}
SLACK = 1e-12
"""Some published constructions are valid only up to the rounding of their last digit."""
_LIMIT_MB = 64


class Unreadable(ValueError):
    """The file is no construction file at all."""


@dataclass(frozen=True)
class Verdict:
    valid: bool
    value: float | None = None
    reason: str | None = None


def read_json(path: Path) -> Any:
    """Return the contents of a .json or .json.gz file."""
    limit = _LIMIT_MB * 2**20
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(limit + 1)
        if len(content) > limit:
            raise ValueError(f"it holds more than {_LIMIT_MB} MB")
        return json.loads(content)
    except (OSError, EOFError, zlib.error, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or error
        raise Unreadable(f"Cannot read {path} as JSON: {cause}.") from None


def read_document(path: Path) -> Fields:
    """Return the contents of a file that names a known problem."""
    document = read_json(path)
    name = document.get("problem") if isinstance(document, dict) else None
    if not isinstance(name, str) or name not in PROBLEMS:
        raise Unreadable(
            f'{path} must be an object with "problem", "parameters" and "construction". '
            f"Its problem is {reprlib.repr(name)}; use one of {', '.join(sorted(PROBLEMS))}."
        )
    return dict(document)


def verify_document(document: Fields) -> Verdict:
    problem = PROBLEMS[document["problem"]]
    given = document.get("parameters", {})
    if not isinstance(given, dict):
        return Verdict(False, reason='"parameters" must be an object.')
    if document.get("construction") is None:
        return Verdict(False, reason="The file holds no construction.")
    known = {name: given[name] for name in problem.parameters if name in given}
    slack = {"slack": SLACK} if problem.forgives_rounding else {}
    try:
        parameters = read_params({**problem.defaults, **known}, **problem.parameters)
        return Verdict(True, problem.verify(document["construction"], **parameters, **slack))
    except (Invalid, WrongParameter) as fault:
        return Verdict(False, reason=str(fault))
