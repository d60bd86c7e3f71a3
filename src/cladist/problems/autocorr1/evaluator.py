"""Score a step function by the peak of its autoconvolution."""

import cladist

from verifiers.judging import judge, read_params
from verifiers.steps import AUTOCORR1


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **AUTOCORR1.parameters)
    heights = program.call("heights")
    return {"minus_bound": -judge(program, AUTOCORR1, params, {"heights": heights})}
