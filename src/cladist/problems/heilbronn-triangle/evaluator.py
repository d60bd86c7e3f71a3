"""Score points in a triangle by the smallest triangle among them."""

import cladist

from verifiers.judging import judge, read_params
from verifiers.points import TRIANGLE


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **TRIANGLE.parameters)
    points = program.call("place", params["n"])
    return {"smallest_area": judge(program, TRIANGLE, params, {"points": points})}
