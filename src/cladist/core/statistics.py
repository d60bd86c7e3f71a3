"""Statistics of repeated measurements. They hold for every finite score, however large."""

import math
import sys
from collections.abc import Sequence
from statistics import fmean, stdev

# Student's t for a two-sided 99% interval, by the number of pairs from 2 to 16.
_T_99 = (
    *(63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355),
    *(3.250, 3.169, 3.106, 3.055, 3.012, 2.977, 2.947),
)
MAX_PAIRS = len(_T_99) + 1
_ROUNDING = 2e-14
_EXACT_INTEGERS = 2**53
_SHRINK = 2.0**-16
"""Scores this much smaller can be summed. A power of two changes no digit."""


def finite(value: float) -> float:
    """Return the nearest finite number, for a difference that has overflowed."""
    return max(-sys.float_info.max, min(value, sys.float_info.max))


def same(*scores: float) -> bool:
    """Tell whether scores differ by no more than rounding, of which whole numbers have none."""
    low, high = min(scores), max(scores)
    if low % 1 == high % 1 == 0 and max(-low, high) <= _EXACT_INTEGERS:
        return low == high
    return math.isclose(low, high, rel_tol=_ROUNDING)


def mean(scores: Sequence[float]) -> float:
    if same(*scores):
        return scores[0]
    return finite(fmean(score * _SHRINK for score in scores) / _SHRINK)


def spread(scores: Sequence[float]) -> float:
    """Return the standard deviation, or exactly 0 for scores that repeat."""
    return 0.0 if same(*scores) else finite(stdev(score * _SHRINK for score in scores) / _SHRINK)


def interval(pairs: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """Return a 99% interval for the mean rise from the first of each pair to the second."""
    rises = [after * _SHRINK - before * _SHRINK for before, after in pairs]
    margin = _T_99[len(rises) - 2] * spread(rises) / math.sqrt(len(rises))
    return finite((mean(rises) - margin) / _SHRINK), finite((mean(rises) + margin) / _SHRINK)


def least_rise(noise: float) -> float:
    """Return the smallest rise that ``interval`` tells from none, where scores vary this much."""
    return _T_99[-1] * noise * math.sqrt(2 / MAX_PAIRS)
