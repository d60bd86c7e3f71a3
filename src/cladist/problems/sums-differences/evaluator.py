"""Score a set of integers by how far its differences outnumber its sums."""

import cladist

from verifiers.judging import hooks, read_params
from verifiers.sums import SUMS

verify_construction, draw_construction = hooks(SUMS, "exponent")


def score(program: cladist.Candidate) -> dict[str, float]:
    read_params(program.params, **SUMS.parameters)
    members = program.call("members")
    return program.submit({"set": members})
