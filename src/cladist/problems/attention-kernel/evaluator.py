"""Check and time a C attention kernel. The clock and the reference stay outside its process."""

import re
from pathlib import Path

import numpy as np

import cladist

from verifiers.attention import LARGE, USUAL, check, fresh_inputs, held_out_length, operations
from verifiers.judging import read_params
from verifiers.tools import require

require("gcc")

DRIVER = Path(__file__).with_name("driver.c").read_bytes()
GCC = ["gcc", "-O3", "-march=native"]
TOLERANCE = {USUAL: 1e-5, LARGE: 1e-3}


def validate(program: cladist.Candidate) -> None:
    read_params(
        program.params, length=range(1, 16_385), dim=range(16, 129, 16), repeats=range(1, 101)
    )
    (program.folder / "driver.c").write_bytes(DRIVER)
    program.run([*GCC, "-o", "attention", "initial_program.c", "driver.c", "-lm"])


def test_short_sequences(program: cladist.Candidate) -> None:
    for n in (1, 2, 7):
        _try(program, n, 64)


def test_a_length_that_is_no_multiple_of_a_block(program: cladist.Candidate) -> None:
    _try(program, 331, 64)


def test_every_head_size(program: cladist.Candidate) -> None:
    for d in range(16, 129, 16):
        _try(program, 96, d)


def test_large_logits(program: cladist.Candidate) -> None:
    _try(program, 331, 64, LARGE)
    # The timed shapes too, or a kernel could be careful everywhere but there.
    for n in (program.params["length"], held_out_length(program.params["length"])):
        _try(program, n, program.params["dim"], LARGE)


def score(program: cladist.Candidate) -> dict[str, float]:
    macros = program.run([*GCC, "-dM", "-E", "-x", "c", "-"]).stdout
    extensions = re.findall(r"#define __(SSE4_2|AVX2?|FMA|AVX512F|ARM_NEON)(?:__)? ", macros)
    n = program.params["length"]
    program.note("setting", f"n = {n}, d = {program.params['dim']}; {' '.join(sorted(extensions))}")
    return {"gflops": _gflops(program, n)}


def holdout(program: cladist.Candidate) -> dict[str, float]:
    return {"gflops": _gflops(program, held_out_length(program.params["length"]))}


def _gflops(program: cladist.Candidate, n: int) -> float:
    d = program.params["dim"]
    seconds = program.time(
        ["./attention", str(n), str(d)],
        lambda _: _inputs(n, d, USUAL),
        lambda given, output: _check(given, output, d, USUAL),
        repeats=program.params["repeats"],
    )
    return operations(n, d) / seconds / 1e9


def _try(program: cladist.Candidate, n: int, d: int, scale: int = USUAL) -> None:
    given = _inputs(n, d, scale)
    output = program.run(["./attention", str(n), str(d)], stdin=given).stdout_bytes
    _check(given, output, d, scale)


def _inputs(n: int, d: int, scale: int) -> bytes:
    return fresh_inputs((n, d), scale, np.float32).tobytes()


def _check(given: bytes, output: bytes, d: int, scale: int) -> None:
    if len(output) != len(given) // 3:
        raise cladist.Invalid(f"The program printed {len(output)} bytes, not {len(given) // 3}.")
    inputs = np.frombuffer(given, np.float32).reshape(3, -1, d)
    check(inputs, np.frombuffer(output, np.float32).reshape(-1, d), scale, TOLERANCE[scale])
