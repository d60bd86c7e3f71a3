"""Pack circles into the unit square."""

import numpy as np


# EVOLVE-BLOCK-START
def arrange(n):
    """Return the centres and radii: one circle in the middle, and two rings around it."""
    inner = n // 3
    middle = np.array([[0.5, 0.5]])
    centres = np.vstack([middle, ring(inner, 0.1, 0.1), ring(n - 1 - inner, 0.2, 0.2)])
    centres = np.clip(centres, 0.01, 0.99)
    return centres, safe_radii(centres)


def ring(count, width, height):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.column_stack([0.5 + width * np.cos(angles), 0.5 + height * np.sin(angles)])


def safe_radii(centres):
    """Let each circle reach the wall, or half way to its nearest neighbour."""
    distances = np.linalg.norm(centres[:, None] - centres, axis=2)
    np.fill_diagonal(distances, np.inf)
    to_wall = np.minimum(centres, 1 - centres).min(axis=1)
    return np.minimum(to_wall, distances.min(axis=1) / 2)


# EVOLVE-BLOCK-END


def pack(n):
    """Return rows of x, y and radius, with a hair of margin against rounding."""
    centres, radii = arrange(n)
    return np.column_stack([centres, np.maximum(np.asarray(radii) - 1e-13, 0)])
