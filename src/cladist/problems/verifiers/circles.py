"""Disjoint circles with the largest sum of radii, in a square or in a rectangle."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from itertools import combinations

import numpy as np

from cladist import Invalid

from .data import Exact, Fields, array, between, floats, near_miss, nearest_float, scaled
from .judging import Problem
from .pictures import FRAME, Picture, shade

PARAMETERS = {"n": between(1, 500)}
_DOUBT = 2e-14
"""More than floats can be off by, in a depth between numbers up to 4."""
_OVERLAP = "Circles {} and {} overlap"
Fault = tuple[int, str]
"""How deep a violation is, in the circles' unit, and what it is."""


def verify_square(construction: Fields, n: int, slack: float = 0.0) -> float:
    if (rough := _rough(construction, n)) is not None:
        depths = abs(rough[:, :2] - 0.5).max(axis=1) + rough[:, 2] - 0.5
        if (value := _by_floats(rough, depths, "Circle {} leaves the square", slack)) is not None:
            return value
    circles, unit, allowance = _read(construction, n, slack)
    faults = [
        (depth, f"Circle {index} leaves the square")
        for index, (x, y, r) in enumerate(circles)
        if (depth := r - min(x, y, unit - x, unit - y)) > allowance
    ]
    return _sum_of_radii(circles, unit, faults or list(_overlaps(circles, allowance)))


def verify_rectangle(construction: Fields, n: int, slack: float = 0.0) -> float:
    fault = "Width + height exceeds 2"
    if (rough := _rough(construction, n)) is not None:
        low, high = _bounding_box(rough)
        depths = (high - low).sum(keepdims=True) - 2
        if (value := _by_floats(rough, depths, fault, slack)) is not None:
            return value
    circles, unit, allowance = _read(construction, n, slack)
    low, high = _bounding_box(circles)
    excess = (high - low).sum() - 2 * unit
    faults = [(excess, fault)] if excess > allowance else []
    return _sum_of_radii(circles, unit, faults or list(_overlaps(circles, allowance)))


def _rough(construction: Fields, n: int) -> Exact | None:
    """Return the circles as floats, if they are small enough for ``_DOUBT`` to hold."""
    circles = floats(construction, "circles", n, 3)
    if circles[:, 2].min() < 0:
        raise Invalid(f"Circle {circles[:, 2].argmin()} has a negative radius.")
    return circles if abs(circles).max() <= 4 else None


def _by_floats(circles: Exact, outside: Exact, fault: str, slack: float) -> float | None:
    """Settle what lies far from any rounding, which is quick. Return None for the rest."""
    depths, radii = outside, circles[:, 2]
    first, second = _pairs(len(circles))
    if outside.max() < -_DOUBT:
        centres = circles[:, 0] + 1j * circles[:, 1]
        depths = radii[first] + radii[second] - abs(centres[first] - centres[second])
        if depths.max(initial=-1) < -_DOUBT:
            return math.fsum(radii.tolist())
    worst = depths.argmax()
    if depths[worst] < slack + 1000 * _DOUBT:
        return None
    what = (
        fault.format(worst) if depths is outside else _OVERLAP.format(first[worst], second[worst])
    )
    deep = depths[depths > slack]
    raise _refusal(what, depths[worst], len(deep), deep.sum())


@cache
def _pairs(n: int) -> tuple[Exact, ...]:
    return np.triu_indices(n, 1)


def _refusal(fault: str, depth: float, count: int, total: Fraction | float) -> Invalid:
    others = f" That is the worst of {count} such faults." if count > 1 else ""
    return near_miss(f"{fault} by {depth:.3g}.{others}", total)


def _read(construction: Fields, n: int, slack: float) -> tuple[Exact, int, int]:
    """Return the circles as integers, their unit, and the slack in that unit."""
    circles = array(construction, "circles", n, 3)
    # A fine unit lets the integer square root measure even the smallest overlap.
    integers, unit = scaled(circles)
    return integers << 64, unit << 64, int(Fraction(slack) * (unit << 64))


def _bounding_box(circles: Exact) -> tuple[Exact, Exact]:
    centres, radii = circles[:, :2], circles[:, 2:]
    return (centres - radii).min(axis=0), (centres + radii).max(axis=0)


def _overlaps(circles: Exact, allowance: int) -> Iterator[Fault]:
    for (i, (x, y, r)), (j, (u, v, s)) in combinations(enumerate(circles.tolist()), 2):
        reach = r + s - allowance
        if abs(x - u) < reach and (squared := (x - u) ** 2 + (y - v) ** 2) < reach**2:
            yield r + s - math.isqrt(squared), _OVERLAP.format(i, j)


def _sum_of_radii(circles: Exact, unit: int, faults: list[Fault]) -> float:
    if faults:
        depth, fault = max(faults)
        total = Fraction(sum(depth for depth, _ in faults), unit)
        raise _refusal(fault, nearest_float(Fraction(depth, unit)), len(faults), total)
    return float(Fraction(circles[:, 2].sum(), unit))


def draw_square(construction: Fields) -> str:
    return _draw(np.array(construction["circles"], dtype=float), np.zeros(2), np.ones(2))


def draw_rectangle(construction: Fields) -> str:
    circles = np.array(construction["circles"], dtype=float)
    return _draw(circles, *_bounding_box(circles))


def _draw(circles: Exact, low: Exact, high: Exact) -> str:
    frame = np.array([low, (high[0], low[1]), high, (low[0], high[1])])
    picture = Picture(f"{len(circles)} circles", frame)
    picture.polygon(frame, FRAME)
    radii = circles[:, 2].tolist()
    largest = max(radii) or 1.0
    picture.circles(circles[:, :2], radii, (shade((r / largest) ** 2) for r in radii))
    return picture.svg()


SQUARE = Problem("circle-packing", verify_square, PARAMETERS, draw_square, forgives_rounding=True)
RECTANGLE = Problem(
    "circle-packing-rectangle", verify_rectangle, PARAMETERS, draw_rectangle, forgives_rounding=True
)
