"""Score a set of integers by how far its differences outnumber its sums."""

import cladist

from verifiers.judging import judge, read_params
from verifiers.sums import SUMS


def score(program: cladist.Candidate) -> dict[str, float]:
    params = read_params(program.params, **SUMS.parameters)
    members = program.call("members")
    return {"exponent": judge(program, SUMS, params, {"set": members})}
