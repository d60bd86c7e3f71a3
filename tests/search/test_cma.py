from collections import deque
from random import Random

import pytest

from cladist.search.cma import Cma


def narrow_valley(point):
    x, y, z = point
    return (x + y - 2) ** 2 + 1000 * (x - y) ** 2 + (z + 1) ** 2


@pytest.mark.parametrize("in_flight", [1, 8])
def test_it_learns_the_direction_of_a_narrow_valley(in_flight):
    cma, rng, pending = Cma(3, 0.25), Random(0), deque()
    for _ in range(3000):
        pending.append((cma.sample(rng), narrow_valley(cma.mean), cma.sigma))
        if len(pending) == in_flight:
            point, base, sigma = pending.popleft()
            cma.adapt(narrow_valley(point) < base, sigma)
            if narrow_valley(point) < narrow_valley(cma.mean):
                cma.move(point)
    assert cma.mean == pytest.approx([1, 1, -1], abs=1e-3)
