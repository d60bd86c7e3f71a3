"""Score a sum of Hermite polynomials by its last sign change."""

import cladist

from verifiers.hermite import UNCERTAINTY
from verifiers.judging import hooks, read_params

verify_construction, draw_construction = hooks(UNCERTAINTY, "minus_bound", sign=-1)


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **UNCERTAINTY.parameters)
    weights = program.call("coefficients", params["terms"])
    return program.submit({"coefficients": weights})
