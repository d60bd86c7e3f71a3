"""The result is a set of points, which is verified apart from the program that found it."""

import math
from itertools import combinations

import cladist


def verify_construction(construction, params):
    """Return the object's score, or say what is wrong with it."""
    points = construction["points"]
    if len(points) != params["n"]:
        raise cladist.Invalid(f"There are {len(points)} points, not {params['n']}.")
    for point in points:
        # Each condition has to hold, so that NaN fails too.
        if not (len(point) == 2 and all(0 <= x <= 1 for x in point)):
            raise cladist.Invalid(f"{point} is not a point of the unit square.")
    return {"min_distance": min(math.dist(a, b) for a, b in combinations(points, 2))}


def draw_construction(construction):
    """Return a picture as SVG. This function is optional."""
    dots = (f'<circle cx="{x:.4f}" cy="{y:.4f}" r=".02"/>' for x, y in construction["points"])
    frame = 'viewBox="-.05 -.05 1.1 1.1" width="400" height="400" fill="#388bfd"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>{"".join(dots)}</svg>'


def score(program: cladist.Candidate) -> dict[str, float]:
    """A program that defines improve(..., submit) is run through that instead."""
    return program.submit({"points": program.call("place", program.params["n"])})
