"""Score points by the squared ratio of their largest distance to their smallest."""

import cladist

from verifiers.judging import judge, read_params
from verifiers.points import DISTANCE_RATIO


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **DISTANCE_RATIO.parameters)
    points = program.call("place", params["n"], params["dimension"])
    return {"minus_squared_ratio": -judge(program, DISTANCE_RATIO, params, {"points": points})}
