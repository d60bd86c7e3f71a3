import math
import runpy
import time
from itertools import combinations, pairwise

CORNERS = [(0, 0), (1.6, 0), (1.1, 1), (0, 0.7), (0, 0)]


def checked_sum(circles):
    circles = [tuple(map(float, circle)) for circle in circles]
    if len(circles) != 57:
        raise ValueError(f"There are {len(circles)} circles.")
    for x, y, r in circles:
        for (a, b), (c, d) in pairwise(CORNERS):
            if not 0 <= r <= ((c - a) * (y - b) - (d - b) * (x - a)) / math.hypot(c - a, d - b):
                raise ValueError(f"The circle {x, y, r} is not inside.")
    for one, other in combinations(circles, 2):
        if math.dist(one[:2], other[:2]) < one[2] + other[2]:
            raise ValueError(f"The circles {one} and {other} overlap.")
    return math.fsum(circle[2] for circle in circles)


def evaluate(path):
    pack, started = runpy.run_path(str(path))["pack"], time.process_time()
    circles = pack()
    if time.process_time() - started > 6:
        raise TimeoutError("It took over 5 s.")
    return {"combined_score": checked_sum(circles)}
