"""Directions that are pairwise at least 60 degrees apart."""

import numpy as np

from cladist import Invalid

from .data import Exact, Fields, array, between, integer, near_miss, require_distinct
from .judging import Problem

_DOUBT = 1e-9
"""A cosine in floats is off by less than 1e-13. Those this near to 1/2 are settled exactly."""


def verify(construction: Fields, dimension: int) -> int:
    points = array(construction, "points", between(1, 10_000), dimension, entry=integer)
    require_distinct(points, "points")
    largest = abs(points).max(axis=1, keepdims=True)
    if largest.min() == 0:
        raise Invalid(f"points[{largest.argmin()}] is zero, which is no direction.")
    directions = (points / largest).astype(float)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    clashes = [
        (other, index)
        for index in range(len(points))
        if (other := _earlier_clash(points, directions, index)) is not None
    ]
    if clashes:
        reason = "Points {} and {} are less than 60 degrees apart.".format(*clashes[0])
        reason += f" {len(clashes)} of {len(points)} points clash with an earlier one."
        raise near_miss(reason, len(clashes) / len(points))
    return len(points)


def _earlier_clash(points: Exact, directions: Exact, index: int) -> int | None:
    cosines = directions[:index] @ directions[index]
    if cosines.max(initial=0) > 0.5 + _DOUBT:
        return int(cosines.argmax())
    close = np.flatnonzero(cosines > 0.5 - _DOUBT)
    point, others = points[index], points[close]
    clashing = close[4 * others.dot(point) ** 2 > point.dot(point) * (others * others).sum(axis=1)]
    return int(clashing[0]) if len(clashing) else None


KISSING = Problem("kissing", verify, {"dimension": between(1, 32)})
