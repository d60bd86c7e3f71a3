"""Step functions: three autocorrelation inequalities, and Erdős's minimum overlap."""

import decimal
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import numpy as np

from cladist import Invalid

from .data import Fields, array, between, near_miss, nearest_float, scaled
from .judging import Problem
from .pictures import FRAME, Picture, shade

STEPS = between(1, 200_000)
_BITS = 160
"""Digits further below the largest height are cut, so that a huge exponent costs no time.
What remains is a step function too, and its value is computed exactly."""


def convolve(first: list[int], second: list[int]) -> list[int]:
    """Return the full convolution, read from the digits of one long product."""
    bias = max(map(abs, first)) * max(map(abs, second)) * len(first)  # lifts every term above 0
    width = len(str(2 * max(bias, *map(abs, first), *map(abs, second))))
    count = len(first) + len(second) - 1

    def join(numbers: Iterable[int]) -> Decimal:
        return Decimal("".join(f"{max(number, 0):0{width}d}" for number in numbers))

    # Decimal multiplies long numbers in n log n time, and int does not.
    with decimal.localcontext(decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX)):
        left, right = (join(row) - join(-number for number in row) for row in (first, second))
        digits = f"{left * right + join([bias] * count):f}".zfill(width * count)
    return [int(digits[start : start + width]) - bias for start in range(0, len(digits), width)]


def _heights(construction: Fields, *, signed: bool) -> list[int]:
    """Return the heights as integers. The inequalities do not depend on their scale."""
    heights = array(construction, "heights", STEPS)
    if not signed and heights.min() < 0:
        raise Invalid(f"heights[{heights.argmin()}] is negative.")
    integers, _ = scaled(heights)
    largest = abs(integers).max()
    if abs(integers.sum()) * 10**20 <= largest:
        raise Invalid("The heights sum to 0, or to less than 1e-20 of the largest.")
    return list(integers >> max(largest.bit_length() - _BITS, 0))


def _peak_ratio(heights: list[int], peak: int) -> float:
    return nearest_float(Fraction(2 * len(heights) * peak, sum(heights) ** 2))


def verify_first(construction: Fields) -> float:
    heights = _heights(construction, signed=False)
    return _peak_ratio(heights, max(convolve(heights, heights)))


def verify_second(construction: Fields) -> float:
    heights = _heights(construction, signed=False)
    knots = [0, *convolve(heights, heights), 0]
    squares = sum(a * a + a * b + b * b for a, b in pairwise(knots))
    return squares / (3 * sum(knots) * max(knots))


def verify_third(construction: Fields, variant: str) -> float:
    heights = _heights(construction, signed=True)
    knots = convolve(heights, heights)
    return _peak_ratio(heights, max(map(abs, knots)) if variant == "max_of_abs" else max(knots))


def verify_overlap(construction: Fields, slack: float = 0.0) -> float:
    heights = array(construction, "heights", STEPS)
    for index in (heights.argmin(), heights.argmax()):
        if not 0 <= heights[index] <= 1:
            raise Invalid(f"heights[{index}] is {heights[index]!r}, which is outside [0, 1].")
    integers, unit = scaled(heights)
    error = Fraction(integers.sum(), unit) - Fraction(len(heights), 2)
    if abs(error) > slack:
        reason = f"The heights must sum to half their number, and miss that by {float(error):.3g}."
        raise near_miss(reason, abs(error) / len(heights))
    shift = max(unit.bit_length() - _BITS, 0)
    integers, unit = integers >> shift, unit >> shift
    overlaps = convolve(list(integers[::-1]), list(unit - integers))
    return 2 * max(overlaps) / (len(heights) * unit**2)


def draw(construction: Fields) -> str:
    heights = np.array(construction["heights"], dtype=float)
    heights = heights / abs(heights).max() / 2
    columns = [part[abs(part).argmax()] for part in np.array_split(heights, min(len(heights), 240))]
    edges = np.repeat(np.linspace(0, 1, len(columns) + 1), 2)
    outline = np.column_stack([edges, [0, *np.repeat(columns, 2), 0]])
    picture = Picture(f"A function of {len(heights)} steps", outline)
    picture.polygon(outline, shade(0.4))
    picture.polygon([(0, 0), (1, 0)], FRAME)
    return picture.svg()


AUTOCORR1 = Problem("autocorr1", verify_first, draw=draw)
AUTOCORR2 = Problem("autocorr2", verify_second, draw=draw)
AUTOCORR3 = Problem("autocorr3", verify_third, {"variant": ("abs_of_max", "max_of_abs")}, draw)
ERDOS = Problem("erdos-overlap", verify_overlap, draw=draw, forgives_rounding=True)
