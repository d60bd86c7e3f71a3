"""Pack circles into a rectangle of perimeter 4."""

import numpy as np


# EVOLVE-BLOCK-START
def arrange(n):
    """Return the centres and radii of loose rows of circles."""
    row, column = np.divmod(np.arange(n), int(np.ceil(np.sqrt(n))))
    centres = np.column_stack([column + 0.1 * (row % 2), 1.3 * row + 0.1 * (column % 2)])
    distances = np.linalg.norm(centres[:, None] - centres, axis=2)
    np.fill_diagonal(distances, 2)
    return centres, distances.min(axis=1) / 2


# EVOLVE-BLOCK-END


def pack(n):
    """Return rows of x, y and radius, scaled to fit, with a hair of margin against rounding."""
    circles = np.column_stack(arrange(n)).astype(float)
    centres, radii = circles[:, :2], circles[:, 2:]
    centres -= (centres - radii).min(axis=0)
    circles *= 2 / (centres + radii).max(axis=0).sum()
    circles[:, 2] = np.maximum(circles[:, 2] - 1e-13, 0)
    return circles
