"""Score a cap set by its size."""

import cladist

from verifiers.caps import CAP_SET
from verifiers.judging import hooks, read_params

verify_construction, draw_construction = hooks(CAP_SET, "points")


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **CAP_SET.parameters)
    points = program.call("cap_set", params["dimension"])
    return program.submit({"points": points})
