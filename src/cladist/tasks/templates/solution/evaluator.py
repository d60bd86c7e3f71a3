"""Reads the solution from the program's text."""

import math
from itertools import combinations

import cladist


def score(program: cladist.Candidate) -> dict[str, float]:
    lines = [line.partition("#")[0] for line in program.files["initial_program.txt"].splitlines()]
    try:
        points = [[float(word) for word in line.split()] for line in lines if line.strip("\ufeff ")]
    except ValueError as error:
        raise cladist.Invalid(f"Each line has to hold two numbers: {error}") from None
    return {"min_distance": spread(points, program.params["n"])}


def spread(points, n):
    """Return the smallest distance between two points, or say what is wrong with them."""
    if len(points) != n:
        raise cladist.Invalid(f"There are {len(points)} points, not {n}.")
    for point in points:
        # Each condition has to hold, so that NaN fails too.
        if not (len(point) == 2 and all(0 <= x <= 1 for x in point)):
            raise cladist.Invalid(f"{point} is not a point of the unit square.")
    return min(math.dist(a, b) for a, b in combinations(points, 2))
