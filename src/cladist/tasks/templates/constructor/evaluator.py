"""Calls the constructor in its own process, and judges what it returns here."""

import math
from itertools import combinations

import cladist


def score(program: cladist.Candidate) -> dict[str, float]:
    n = program.params["n"]
    points = [[float(x) for x in point] for point in program.call("construct", n)]
    program.save("points.json", points)
    return {"min_distance": spread(points, n)}


def spread(points, n):
    """Return the smallest distance between two points, or say what is wrong with them."""
    if len(points) != n:
        raise cladist.Invalid(f"There are {len(points)} points, not {n}.")
    for point in points:
        # Each condition has to hold, so that NaN fails too.
        if not (len(point) == 2 and all(0 <= x <= 1 for x in point)):
            raise cladist.Invalid(f"{point} is not a point of the unit square.")
    return min(math.dist(a, b) for a, b in combinations(points, 2))
