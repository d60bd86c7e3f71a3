"""Score circles in the unit square by the sum of their radii."""

import cladist

from verifiers.circles import SQUARE
from verifiers.judging import judge, read_params


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **SQUARE.parameters)
    circles = program.call("pack", params["n"])
    return {"sum_of_radii": judge(program, SQUARE, params, {"circles": circles})}
