"""Score a signed step function by the peak of its autoconvolution."""

import cladist

from verifiers.judging import judge, read_params
from verifiers.steps import AUTOCORR3


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **AUTOCORR3.parameters)
    heights = program.call("heights", params["variant"])
    return {"minus_bound": -judge(program, AUTOCORR3, params, {"heights": heights})}
