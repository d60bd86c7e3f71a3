"""Matrix multiplication in few products: an exact decomposition of its tensor."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from cladist import Invalid

from .data import Fields, Size, array, between, near_miss
from .judging import Problem

Factor = NDArray[np.inexact]
RANKS = between(1, 1000)
LARGEST_ENTRY = 4096
"""Products of three such halves, summed 1,000 times, fit in 53 bits: floats never round them."""


def tensor(n: int, m: int, p: int) -> NDArray[np.int64]:
    """Return the tensor of an n by m matrix times an m by p one, with the product transposed."""
    target = np.zeros((n * m, m * p, p * n), dtype=np.int64)
    for i, j, k in product(range(n), range(m), range(p)):
        target[i * m + j, j * p + k, k * n + i] = 1
    return target


def compose(u: Factor, v: Factor, w: Factor) -> Factor:
    """Return the tensor that three factors make."""
    return (u[:, None] * v) @ w.T


def verify(construction: Fields, n: int, m: int, p: int, ring: str) -> int:
    target = tensor(n, m, p)
    u = _factor(construction, "u", n * m, RANKS, ring)
    rank = int(u.shape[1])
    v = _factor(construction, "v", m * p, rank, ring)
    w = _factor(construction, "w", p * n, rank, ring)
    wrong = np.argwhere(compose(u, v, w) != target)
    if len(wrong):
        reason = f"The products get {len(wrong)} of the tensor's entries wrong, first {wrong[0]}."
        raise near_miss(reason, len(wrong) / (n * m * p))
    return rank


def _factor(construction: Fields, key: str, rows: int, rank: Size, ring: str) -> Factor:
    gaussian = ring == "half_gaussian"
    entries = array(construction, key, *((rows, rank, 2) if gaussian else (rows, rank)))
    if abs(entries).max() > LARGEST_ENTRY:
        raise Invalid(f"The entries of {key} must lie within ±{LARGEST_ENTRY:,}.")
    step = 1 if ring == "integer" else 0.5
    if strays := entries[entries % step != 0].tolist():
        raise Invalid(f"The ring {ring} has only multiples of {step}, but {key} has {strays[0]}.")
    return entries.astype(float) @ [1, 1j] if gaussian else entries.astype(float)


_SIZE = between(1, 10)
MATMUL = Problem(
    "matmul",
    verify,
    {"n": _SIZE, "m": _SIZE, "p": _SIZE, "ring": ("integer", "half_integer", "half_gaussian")},
)
