"""Score circles in a rectangle of perimeter 4 by the sum of their radii."""

import cladist

from verifiers.circles import RECTANGLE
from verifiers.judging import judge, read_params


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **RECTANGLE.parameters)
    circles = program.call("pack", params["n"])
    return {"sum_of_radii": judge(program, RECTANGLE, params, {"circles": circles})}
