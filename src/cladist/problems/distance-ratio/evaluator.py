"""Score points by the squared ratio of their largest distance to their smallest."""

import cladist

from verifiers.judging import hooks, read_params
from verifiers.points import DISTANCE_RATIO

verify_construction, draw_construction = hooks(DISTANCE_RATIO, "minus_squared_ratio", sign=-1)


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **DISTANCE_RATIO.parameters)
    points = program.call("place", params["n"], params["dimension"])
    return program.submit({"points": points})
