"""Place points in a triangle so that no three of them make a small triangle."""

import numpy as np


# EVOLVE-BLOCK-START
def arrange(n):
    """Return points on a small, slightly wavy ring."""
    angles = np.linspace(0, 2 * np.pi, n, endpoint=False) + 0.1
    radii = 0.2 + 0.005 * np.sin(3 * angles)
    return np.column_stack([0.5 + radii * np.cos(angles), 0.3 + radii * np.sin(angles)])


# EVOLVE-BLOCK-END


def place(n):
    """Return the points, drawn a hair towards the middle against rounding."""
    middle = np.array([1 / 2, np.sqrt(3) / 6])
    return middle + (np.asarray(arrange(n)) - middle) * (1 - 1e-13)
