"""Inputs for causal attention, and the float64 reference that every output is held to."""

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cladist import Invalid

Floats = NDArray[np.floating]

USUAL, LARGE = 1, 6  # the scales of q and k; at the second, exp() of a raw logit overflows
ROWS_AT_ONCE = 128


def operations(n: int, d: int) -> int:
    """Return the multiplications and additions in one head's two matrix products."""
    return 2 * d * n * (n + 1)


def held_out_length(length: int) -> int:
    return length * 7 // 8 + 3


def fresh_inputs(shape: tuple[int, ...], scale: int, dtype: DTypeLike) -> Floats:
    """Return q, k and v, stacked. They have no seed, so no answer can be prepared or kept."""
    arrays = np.random.default_rng().standard_normal((3, *shape), np.float32)
    arrays[:2] *= scale
    return arrays.astype(dtype)


def check(inputs: Floats, got: Floats, scale: int, tolerance: float) -> None:
    """Raise Invalid, naming the worst value, unless one head's output is close to float64's."""
    expected = _reference(*inputs.astype(float))
    error = np.abs(got - expected)
    if not (error <= tolerance).all():  # NaN fails this
        n, d = expected.shape
        i, x = divmod(int(error.argmax()), d)
        raise Invalid(
            f"With n = {n}, d = {d} and q and k scaled by {scale}, out[{i}][{x}] is "
            f"{got[i, x]:.7g}, not {expected[i, x]:.7g}. The error allowed is {tolerance:g}."
        )


def _reference(q: Floats, k: Floats, v: Floats) -> Floats:
    n, d = q.shape
    out = np.empty_like(q)
    for start in range(0, n, ROWS_AT_ONCE):
        end = min(start + ROWS_AT_ONCE, n)
        logits = q[start:end] @ k[:end].T / np.sqrt(d)
        logits[:, start:][~np.tri(end - start, dtype=bool)] = -np.inf
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        out[start:end] = weights @ v[:end] / weights.sum(axis=1, keepdims=True)
    return out
