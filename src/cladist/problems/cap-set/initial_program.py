"""Find a large set of points over {0, 1, 2} with no three on a line."""

import numpy as np


# EVOLVE-BLOCK-START
def priority(points):
    """Return a number for each row. Higher ones are tried first."""
    zeros, ones = (points == 0).sum(axis=1), (points == 1).sum(axis=1)
    return -np.abs(zeros - 1.5) - 0.5 * np.abs(ones - 1.5)


def cap_set(dimension):
    """Take the points in order of priority, skipping any that would complete a line."""
    places = 3 ** np.arange(dimension)
    points = np.arange(3**dimension)[:, None] // places % 3
    blocked = np.zeros(len(points), dtype=bool)
    chosen = []
    for index in np.argsort(-priority(points), kind="stable"):
        if not blocked[index]:
            blocked[(-(points[chosen] + points[index]) % 3) @ places] = True
            chosen.append(index)
    return points[chosen]


# EVOLVE-BLOCK-END
