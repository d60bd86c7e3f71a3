"""Search for a low-rank decomposition of a tensor by gradient descent."""

import time

import numpy as np


# EVOLVE-BLOCK-START
def decompose(tensor, rank, grid, seed, seconds):
    """Minimise the squared residual with plain Adam, from one random start."""
    deadline = time.monotonic() + seconds
    rng = np.random.default_rng(seed)
    factors = 0.3 * rng.normal(size=(sum(tensor.shape), rank))
    if np.iscomplexobj(tensor):
        factors = factors + 0.3j * rng.normal(size=factors.shape)
    mean, variance = 0, 0
    for step in range(1, 501):
        slope = gradient(tensor, factors)
        mean += 0.1 * (slope - mean)
        variance += 0.001 * (np.abs(slope) ** 2 - variance)
        spread = np.sqrt(variance / (1 - 0.999**step)) + 1e-8
        factors -= 0.05 * mean / (1 - 0.9**step) / spread
        if time.monotonic() > deadline:
            break
    return split(tensor, factors)


def split(tensor, factors):
    """Return u, v and w, which are stacked in one array."""
    rows_u, rows_v, _ = tensor.shape
    return factors[:rows_u], factors[rows_u : rows_u + rows_v], factors[rows_u + rows_v :]


def gradient(tensor, factors):
    u, v, w = split(tensor, factors)
    residual = (u[:, None] * v) @ w.T - tensor
    along_w = residual @ w.conj()
    return np.vstack(
        [
            (along_w * v.conj()).sum(axis=1),
            (along_w * u.conj()[:, None]).sum(axis=0),
            np.tensordot(residual, (u[:, None] * v).conj(), axes=([0, 1], [0, 1])),
        ]
    )


# EVOLVE-BLOCK-END
