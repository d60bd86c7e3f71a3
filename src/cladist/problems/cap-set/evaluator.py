"""Score a cap set by its size."""

import cladist

from verifiers.caps import CAP_SET
from verifiers.judging import judge, read_params


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **CAP_SET.parameters)
    points = program.call("cap_set", params["dimension"])
    return {"points": judge(program, CAP_SET, params, {"points": points})}
