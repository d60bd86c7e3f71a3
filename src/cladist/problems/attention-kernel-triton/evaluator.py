"""Check and time a Triton attention kernel. Only its machine code reaches this process."""

from functools import cache
from importlib.util import find_spec
from statistics import median

import numpy as np
from device import Device, Kernel

import cladist

from verifiers.attention import LARGE, USUAL, check, fresh_inputs, held_out_length, operations
from verifiers.judging import read_params
from verifiers.tools import require

require("gpu")
if not find_spec("triton"):
    raise ImportError("This problem needs Triton. Install it with `pip install triton`.")

TOLERANCE = {USUAL: 0.005, LARGE: 0.02}
ODD_LENGTH = 331

gpu = cache(Device)


def validate(program: cladist.Candidate) -> None:
    params = read_params(
        program.params,
        heads=range(1, 129),
        length=range(1, 16_385),
        dim=(16, 32, 64, 128),
        repeats=range(1, 101),
    )
    _build(program, params["length"])


def test_one_token(program: cladist.Candidate) -> None:
    _run(program, 1)


def test_a_length_that_is_no_multiple_of_a_block(program: cladist.Candidate) -> None:
    _run(program, ODD_LENGTH)


def test_large_logits(program: cladist.Candidate) -> None:
    # The timed shapes too, or a kernel could be careful everywhere but there.
    for n in (ODD_LENGTH, program.params["length"], held_out_length(program.params["length"])):
        _run(program, n, LARGE)


def score(program: cladist.Candidate) -> dict[str, float]:
    shape = "{heads} heads, N = {length}, D = {dim}".format(**program.params)
    program.note("setting", f"{shape}; sm_{gpu().architecture}")
    return {"tflops": _tflops(program, program.params["length"])}


def holdout(program: cladist.Candidate) -> dict[str, float]:
    return {"tflops": _tflops(program, held_out_length(program.params["length"]))}


def _tflops(program: cladist.Candidate, n: int) -> float:
    with program.quiet():
        seconds = median(_run(program, n) for _ in range(program.params["repeats"]))
    return program.params["heads"] * operations(n, program.params["dim"]) / seconds / 1e12


def _run(program: cladist.Candidate, n: int, scale: int = USUAL) -> float:
    """Launch on fresh inputs, check every head, and return the seconds."""
    inputs = fresh_inputs((program.params["heads"], n, program.params["dim"]), scale, np.float16)
    output, seconds = gpu().run(_build(program, n), inputs)
    for head, got in enumerate(output):
        check(inputs[:, head], got, scale, TOLERANCE[scale])
    return seconds


@cache  # also so that the code that is timed is the code that passed the tests
def _build(program: cladist.Candidate, n: int) -> Kernel:
    shape = program.params["heads"], n, program.params["dim"]
    kernel = Kernel(**program.call("build", gpu().architecture, *shape))
    sizes = [*kernel.grid, kernel.threads, kernel.shared_bytes]
    if len(kernel.grid) != 3 or not all(type(size) is int and 0 <= size < 2**31 for size in sizes):
        raise cladist.Invalid(f"grid() must return three block counts, not {kernel.grid!r:.80}.")
    if type(kernel.cubin) is not bytes:
        raise cladist.Invalid("The compiler gave no machine code.")
    return kernel
