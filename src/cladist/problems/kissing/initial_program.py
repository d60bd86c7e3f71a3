"""Find many directions that are pairwise at least 60 degrees apart."""

import numpy as np


# EVOLVE-BLOCK-START
def directions(dimension):
    """Draw random vectors over -1, 0 and 1, and keep each one that still fits."""
    rng = np.random.default_rng(0)
    shape = (2000, dimension)
    pool = rng.choice([-1, 1], shape) * (rng.random(shape) < 0.5)
    pool = pool[np.argsort(-priority(pool), kind="stable")]
    norms = (pool * pool).sum(axis=1)
    fits = norms > 0
    for index, vector in enumerate(pool):
        if fits[index]:
            products = np.maximum(pool[index + 1 :] @ vector, 0)
            fits[index + 1 :] &= 4 * products**2 <= norms[index + 1 :] * norms[index]
    return pool[fits]


def priority(vectors):
    """Return a number for each row. Higher ones are tried first."""
    return 0.1 * vectors.sum(axis=1) - np.abs(np.count_nonzero(vectors, axis=1) - 2.5)


# EVOLVE-BLOCK-END
