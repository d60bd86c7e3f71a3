"""Score circles in a rectangle of perimeter 4 by the sum of their radii."""

import cladist

from verifiers.circles import RECTANGLE
from verifiers.judging import hooks, read_params

verify_construction, draw_construction = hooks(RECTANGLE, "sum_of_radii")


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **RECTANGLE.parameters)
    circles = program.call("pack", params["n"])
    return program.submit({"circles": circles})
