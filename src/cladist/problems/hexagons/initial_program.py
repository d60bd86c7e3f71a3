"""Pack unit hexagons into a small regular hexagon."""

import numpy as np


# EVOLVE-BLOCK-START
def arrange(n):
    """Return rows of x, y and degrees: a loose grid around the origin."""
    row, column = np.divmod(np.arange(n), int(np.ceil(np.sqrt(n))))
    x = 2.2 * column + 0.1 * (row % 2)
    y = 2.2 * row + 0.1 * (column % 2)
    return np.column_stack([x - x.mean() + 0.1, y - y.mean() + 0.1, np.full(n, 10.0)])


# EVOLVE-BLOCK-END


def pack(n):
    """Return the hexagons and their container's side, with a hair of margin against rounding."""
    hexagons = np.array(arrange(n), dtype=float)
    hexagons[:, :2] *= 1 + 1e-13
    angles = np.radians(hexagons[:, 2:] % 60 + 60 * np.arange(6))
    x, y = hexagons[:, :1] + np.cos(angles), hexagons[:, 1:2] + np.sin(angles)
    side = np.maximum(abs(x) + abs(y) / np.sqrt(3), 2 * abs(y) / np.sqrt(3)).max()
    return hexagons, float(side) + 1e-13
