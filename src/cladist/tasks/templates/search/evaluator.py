"""Gives the search its time, and judges what it returns."""

import math
import time
from itertools import combinations

import cladist

GRACE_S = 2  # for starting up on a busy machine


def score(program: cladist.Candidate) -> dict[str, float]:
    n, seconds = program.params["n"], program.params["seconds"]
    started = time.monotonic()
    found = program.call("search", n, seconds, program.seed)
    if time.monotonic() - started > seconds + GRACE_S:
        raise cladist.Invalid(f"The search took more than its {seconds} seconds.")
    points = [[float(x) for x in point] for point in found]
    distance = spread(points, n)
    program.save("points.json", points)
    return {"min_distance": distance}


def spread(points, n):
    """Return the smallest distance between two points, or say what is wrong with them."""
    if len(points) != n:
        raise cladist.Invalid(f"There are {len(points)} points, not {n}.")
    for point in points:
        # Each condition has to hold, so that NaN fails too.
        if not (len(point) == 2 and all(0 <= x <= 1 for x in point)):
            raise cladist.Invalid(f"{point} is not a point of the unit square.")
    return min(math.dist(a, b) for a, b in combinations(points, 2))
