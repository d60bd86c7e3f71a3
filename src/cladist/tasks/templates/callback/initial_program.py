import random


# EVOLVE-BLOCK-START
def minimise(f, dimension, calls):
    """Return a point at which f is low, and call f at most `calls` times."""
    rng = random.Random(0)
    best = [0.0] * dimension
    lowest = f(best)
    for _ in range(calls - 1):
        point = [x + rng.gauss(0, 0.3) for x in best]
        value = f(point)
        if value < lowest:
            best, lowest = point, value
    return best


# EVOLVE-BLOCK-END
