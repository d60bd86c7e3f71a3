"""Place points so that their distances differ as little as possible."""

import numpy as np


# EVOLVE-BLOCK-START
def place(n, dimension):
    """Start at random, then push close pairs apart and pull far pairs together."""
    points = np.random.default_rng(0).normal(size=(n, dimension))
    for _ in range(50):
        offsets = points[:, None] - points
        distances = np.linalg.norm(offsets, axis=2, keepdims=True) + np.eye(n)[:, :, None]
        wanted = np.clip(distances, 1, 2.5)
        points += 0.5 * (offsets * (wanted / distances - 1)).mean(axis=1)
    return points


# EVOLVE-BLOCK-END
