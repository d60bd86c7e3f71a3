"""Score a sum of Hermite polynomials by its last sign change."""

import cladist

from verifiers.hermite import UNCERTAINTY
from verifiers.judging import judge, read_params


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **UNCERTAINTY.parameters)
    weights = program.call("coefficients", params["terms"])
    return {"minus_bound": -judge(program, UNCERTAINTY, params, {"coefficients": weights})}
