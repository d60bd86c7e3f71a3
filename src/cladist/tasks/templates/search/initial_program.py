import math
import random
import time
from itertools import combinations


# EVOLVE-BLOCK-START
def search(n, seconds, seed):
    """Return n points of the unit square, as (x, y) pairs, within the time given."""
    deadline = time.monotonic() + seconds
    rng = random.Random(seed)
    best = [(rng.random(), rng.random()) for _ in range(n)]
    while time.monotonic() < deadline:
        points = list(best)
        i = rng.randrange(n)
        points[i] = [min(max(x + rng.gauss(0, 0.01), 0), 1) for x in points[i]]
        if min_distance(points) > min_distance(best):
            best = points
    return best


# EVOLVE-BLOCK-END


def min_distance(points):
    return min(math.dist(a, b) for a, b in combinations(points, 2))
