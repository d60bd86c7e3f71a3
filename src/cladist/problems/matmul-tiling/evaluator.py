"""Time a fixed kernel with the candidate's tile sizes. Only those numbers reach this process."""

import ctypes
import math
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import cladist

from verifiers.judging import read_params
from verifiers.tools import require

require("gcc")

Triple = tuple[int, int, int]

BASELINE = (64, 64, 64)
MULTIPLES = (4, 16, 1)
SCRATCH_FLOATS = 65_536
SMALLEST, LARGEST = 8, 2048
VISIBLE, HELD_OUT = 1, 2  # separate streams of random numbers


def _build_kernel() -> ctypes.CDLL:
    source = Path(__file__).with_name("kernel.c")
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/kernel.so"
        flags = ["-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["gcc", *flags, "-o", library, source], check=True)
        kernel = ctypes.CDLL(library)
    kernel.matmul.argtypes = [ctypes.c_void_p] * 4 + [ctypes.c_int] * 6
    return kernel


KERNEL = _build_kernel()


def validate(program: cladist.Candidate) -> None:
    read_params(program.params, shapes=range(1, 201), repeats=range(1, 101))


def test_tiles_fit_on_many_shapes(program: cladist.Candidate) -> None:
    _tilings(program, shapes(VISIBLE, 200))


def test_the_kernel_multiplies_with_these_tiles(program: cladist.Candidate) -> None:
    [shape] = shapes(VISIBLE, 1)
    [tiles] = _tilings(program, [shape])
    a, b, c, scratch = _buffers(shape, np.random.default_rng(program.seed))
    _multiply(a, b, c, scratch, tiles)
    np.testing.assert_allclose(c, a @ b, rtol=1e-4)


def score(program: cladist.Candidate) -> dict[str, float]:
    return {"speedup": _speedup(program, VISIBLE)}


def holdout(program: cladist.Candidate) -> dict[str, float]:
    return {"speedup": _speedup(program, HELD_OUT)}


def shapes(stream: int, count: int) -> list[Triple]:
    """Return shapes of about equal work, with sides spread evenly on a logarithmic scale."""
    sides = np.random.default_rng(stream).uniform(0, 1, (30 * count + 100, 3))
    sides = (SMALLEST * (LARGEST / SMALLEST) ** sides).astype(int)
    work = sides.prod(axis=1)
    return [(m, n, k) for m, n, k in sides[(work >= 1e7) & (work <= 4e7)][:count].tolist()]


def _speedup(program: cladist.Candidate, stream: int) -> float:
    chosen = shapes(stream, program.params["shapes"])
    cases = list(zip(chosen, _tilings(program, chosen), strict=True))
    rng = np.random.default_rng(program.seed)
    with program.quiet():
        speedups = [_compare(*case, program.params["repeats"], rng) for case in cases]
    ranked = sorted(zip(speedups, cases, strict=True))
    lines = [f"{shape}, {tiles}: {speedup:.2f}" for speedup, (shape, tiles) in ranked[:16]]
    program.note("shape, tiles: speedup (worst first)", "\n".join(lines))
    return geometric_mean(speedups)


def _tilings(program: cladist.Candidate, chosen: list[Triple]) -> list[Triple]:
    answers = program.map("tiles", chosen)
    return [_checked(shape, answer) for shape, answer in zip(chosen, answers, strict=True)]


def _is_count(size: object) -> bool:
    return (type(size) is int or isinstance(size, np.integer)) and size > 0


def _checked(shape: Triple, answer: object) -> Triple:
    """Return tiles that are safe to hand to the kernel, rounded up as it needs them."""
    sizes = answer.tolist() if isinstance(answer, np.ndarray) else answer
    if not (
        isinstance(sizes, list | tuple)
        and len(sizes) == 3
        and all(_is_count(size) for size in sizes)
    ):
        raise cladist.Invalid(f"tiles{shape} must be three positive integers, not {answer!r:.80}.")
    m, n, k = (int(size) + -int(size) % step for size, step in zip(sizes, MULTIPLES, strict=True))
    if (floats := m * k + k * n + m * n) > SCRATCH_FLOATS:
        raise cladist.Invalid(
            f"tiles{shape} = {(m, n, k)} needs {floats} floats of scratch memory. "
            f"There are {SCRATCH_FLOATS}."
        )
    return m, n, k


def _compare(shape: Triple, tiles: Triple, repeats: int, rng: np.random.Generator) -> float:
    """Return the speedup on one shape, timing both tilings in turn so that drift cancels."""
    buffers = _buffers(shape, rng)
    tilings = (BASELINE, tiles)
    best_s = [math.inf, math.inf]
    for _ in range(repeats):
        for which in rng.permutation(2):
            best_s[which] = min(best_s[which], _multiply(*buffers, tilings[which]))
    return best_s[0] / best_s[1]


def _buffers(shape: Triple, rng: np.random.Generator) -> list[np.ndarray]:
    m, n, k = shape
    a, b, c = (rng.random(size, np.float32) for size in ((m, k), (k, n), (m, n)))
    # Unaligned, the scratch memory's place would change the timings from one process to the next.
    spare = np.ones(SCRATCH_FLOATS + 16, np.float32)
    return [a, b, c, spare[-spare.ctypes.data % 64 // 4 :]]


def _multiply(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, scratch: np.ndarray, tiles: Triple
) -> float:
    """Fill ``c``, and return this thread's CPU seconds, which other processes hardly disturb."""
    pointers = [array.ctypes.data for array in (a, b, c, scratch)]
    started = time.thread_time()
    KERNEL.matmul(*pointers, *c.shape, len(b), *tiles)
    return time.thread_time() - started
