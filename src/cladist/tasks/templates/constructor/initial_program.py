import math


# EVOLVE-BLOCK-START
def construct(n):
    """Return n points of the unit square, as (x, y) pairs."""
    points = []
    for i in range(n):
        radius = 0.1 + 0.2 * i / n
        angle = 1.5 * i
        points.append((0.5 + radius * math.cos(angle), 0.5 + radius * math.sin(angle)))
    return points


# EVOLVE-BLOCK-END
