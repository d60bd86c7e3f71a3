"""Score a step function by the peak of its autoconvolution."""

import cladist

from verifiers.judging import hooks, read_params
from verifiers.steps import AUTOCORR1

verify_construction, draw_construction = hooks(AUTOCORR1, "minus_bound", sign=-1)


def score(program: cladist.Candidate) -> dict[str, float]:
    read_params(program.params, **AUTOCORR1.parameters)
    heights = program.call("heights")
    return program.submit({"heights": heights})
