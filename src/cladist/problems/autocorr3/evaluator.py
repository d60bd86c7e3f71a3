"""Score a signed step function by the peak of its autoconvolution."""

import cladist

from verifiers.judging import hooks, read_params
from verifiers.steps import AUTOCORR3

verify_construction, draw_construction = hooks(AUTOCORR3, "minus_bound", sign=-1)


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **AUTOCORR3.parameters)
    heights = program.call("heights", params["variant"])
    return program.submit({"heights": heights})
