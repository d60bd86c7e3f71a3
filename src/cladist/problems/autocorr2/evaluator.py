"""Score a step function by how nearly its autoconvolution is a box."""

import cladist

from verifiers.judging import hooks, read_params
from verifiers.steps import AUTOCORR2

verify_construction, draw_construction = hooks(AUTOCORR2, "bound")


def score(program: cladist.Candidate) -> dict[str, float]:
    read_params(program.params, **AUTOCORR2.parameters)
    heights = program.call("heights")
    return program.submit({"heights": heights})
