"""A set of integers with many more differences than sums."""

import math
from collections.abc import Iterable
from itertools import combinations, combinations_with_replacement, pairwise

import numpy as np
from numpy.typing import NDArray

from cladist import Invalid

from .data import Fields, array, between, integer, require_distinct
from .judging import Problem

_TABLE_LIMIT = 2**31
_SPARSE_MEMBERS = 2500
_WINDOW = 2**25


def verify(construction: Fields) -> float:
    listed = array(construction, "set", between(2, 60_000), entry=integer)
    require_distinct(listed, "set")
    members = sorted(listed)
    if members[0] != 0:
        raise Invalid(f"The smallest member must be 0, not {members[0]}.")
    sums, differences = count(members)
    return 1 + math.log(differences / sums) / math.log(2 * members[-1] + 1)


def count(members: list[int]) -> tuple[int, int]:
    """Return the numbers of sums and of differences of a sorted set that starts at 0."""
    if len(members) <= _SPARSE_MEMBERS and members[-1] > 64 * len(members) ** 2:
        sums = _count_distinct(a + b for a, b in combinations_with_replacement(members, 2))
        return sums, 2 * _count_distinct(b - a for a, b in combinations(members, 2)) + 1
    if members[-1] >= _TABLE_LIMIT:
        raise Invalid(f"A set of over {_SPARSE_MEMBERS:,} members must stay below 2**31.")
    values = np.array(members, dtype=np.int64)
    return _count_shifted(values, values), 2 * _count_shifted(values, -values) - 1


def _count_distinct(numbers: Iterable[int]) -> int:
    return 1 + sum(a != b for a, b in pairwise(sorted(numbers)))  # long integers' hashes collide


def _count_shifted(values: NDArray[np.int64], shifts: NDArray[np.int64]) -> int:
    """Count the distinct ``values[j] + shifts[i]`` for j ≥ i, in a table of bounded size."""
    total, end = 0, int(values[-1] + shifts.max()) + 1
    for low in range(0, end, _WINDOW):
        seen = np.zeros(min(_WINDOW, end - low), dtype=bool)
        starts = np.maximum(values.searchsorted(low - shifts), np.arange(len(values)))
        stops = values.searchsorted(low + _WINDOW - shifts)
        for i in np.flatnonzero(starts < stops):
            seen[values[starts[i] : stops[i]] + (shifts[i] - low)] = True
        total += int(np.count_nonzero(seen))
    return total


SUMS = Problem("sums-differences", verify)
