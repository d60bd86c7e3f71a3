"""Score points by the smallest triangle among them, as a share of their hull."""

import cladist

from verifiers.judging import hooks, read_params
from verifiers.points import CONVEX

verify_construction, draw_construction = hooks(CONVEX, "smallest_area")


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **CONVEX.parameters)
    points = program.call("place", params["n"])
    return program.submit({"points": points})
