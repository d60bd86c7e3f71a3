"""Score a step function by its largest overlap with its shifted complement."""

import cladist

from verifiers.judging import hooks, read_params
from verifiers.steps import ERDOS

verify_construction, draw_construction = hooks(ERDOS, "minus_bound", sign=-1)


def score(program: cladist.Candidate) -> dict[str, float]:
    read_params(program.params, **ERDOS.parameters)
    heights = program.call("balanced")
    return program.submit({"heights": heights})
