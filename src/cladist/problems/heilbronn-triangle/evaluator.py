"""Score points in a triangle by the smallest triangle among them."""

import cladist

from verifiers.judging import hooks, read_params
from verifiers.points import TRIANGLE

verify_construction, draw_construction = hooks(TRIANGLE, "smallest_area")


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **TRIANGLE.parameters)
    points = program.call("place", params["n"])
    return program.submit({"points": points})
