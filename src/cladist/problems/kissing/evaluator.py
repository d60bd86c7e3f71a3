"""Score directions that are at least 60 degrees apart by their number."""

import cladist

from verifiers.judging import hooks, read_params
from verifiers.kissing import KISSING

verify_construction, draw_construction = hooks(KISSING, "points")


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **KISSING.parameters)
    points = program.call("directions", params["dimension"])
    return program.submit({"points": points})
