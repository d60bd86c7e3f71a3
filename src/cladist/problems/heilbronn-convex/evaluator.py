"""Score points by the smallest triangle among them, as a share of their hull."""

import cladist

from verifiers.judging import judge, read_params
from verifiers.points import CONVEX


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **CONVEX.parameters)
    points = program.call("place", params["n"])
    return {"smallest_area": judge(program, CONVEX, params, {"points": points})}
