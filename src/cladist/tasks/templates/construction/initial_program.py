import math


# EVOLVE-BLOCK-START
def place(n):
    """Return n points of the unit square, as (x, y) pairs."""
    angles = [2 * math.pi * index / n for index in range(n)]
    return [(0.5 + 0.3 * math.cos(angle), 0.5 + 0.3 * math.sin(angle)) for angle in angles]


# EVOLVE-BLOCK-END
