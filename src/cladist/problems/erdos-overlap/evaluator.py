"""Score a step function by its largest overlap with its shifted complement."""

import cladist

from verifiers.judging import judge, read_params
from verifiers.steps import ERDOS


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **ERDOS.parameters)
    heights = program.call("balanced")
    return {"minus_bound": -judge(program, ERDOS, params, {"heights": heights})}
