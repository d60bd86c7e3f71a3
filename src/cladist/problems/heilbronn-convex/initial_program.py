"""Place points so that no three of them make a small triangle, relative to their hull."""

import numpy as np


# EVOLVE-BLOCK-START
def place(n):
    """Return points on two rings."""
    return np.vstack([ring(n // 3, 0.5, 0.1), ring(n - n // 3, 1.0, 0.2)])


def ring(count, radius, turn):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False) + turn
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


# EVOLVE-BLOCK-END
