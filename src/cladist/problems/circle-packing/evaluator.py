"""Score circles in the unit square by the sum of their radii."""

import cladist

from verifiers.circles import SQUARE
from verifiers.judging import hooks, read_params

verify_construction, draw_construction = hooks(SQUARE, "sum_of_radii")


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **SQUARE.parameters)
    circles = program.call("pack", params["n"])
    return program.submit({"circles": circles})
