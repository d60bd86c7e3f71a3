"""Score a step function by how nearly its autoconvolution is a box."""

import cladist

from verifiers.judging import judge, read_params
from verifiers.steps import AUTOCORR2


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **AUTOCORR2.parameters)
    heights = program.call("heights")
    return {"bound": judge(program, AUTOCORR2, params, {"heights": heights})}
