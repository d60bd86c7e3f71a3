"""Step functions: three autocorrelation inequalities, and Erdős's minimum overlap."""

import math

import numpy as np
from numpy.typing import NDArray

from cladist import Invalid

from .data import Fields, between, floats, near_miss
from .judging import Problem
from .pictures import FRAME, Picture, shade

Floats = NDArray[np.float64]
STEPS = between(1, 2_000_000)
_BASE, _DIGITS = 2**12, 7
"""Heights are cut 84 bits below the largest, so that a huge exponent costs no time. What remains
is a step function too. Sums of products of such digits stay below 2**46, where a transform in
floats is off by far less than a half, so its convolution is exact."""


def convolve(first: Floats, second: Floats) -> Floats:
    """Return the full convolution of numbers up to 1. Only its last step is rounded."""
    count = len(first) + len(second) - 1
    length = 1 << count.bit_length()
    left = np.fft.rfft(_digits(first), length)
    right = left if second is first else np.fft.rfft(_digits(second), length)
    carry, digits = np.zeros(count), []
    for place in range(2 * _DIGITS - 2, -1, -1):
        some = range(max(place - _DIGITS + 1, 0), min(place + 1, _DIGITS))
        spectrum = sum(left[index] * right[place - index] for index in some)
        total = np.rint(np.fft.irfft(spectrum, length)[:count]) + carry
        carry = np.rint(total / _BASE)
        digits.append((total - carry * _BASE).astype(np.int16))
    value = np.zeros(count)
    for digit in digits:  # they are at most half the base, so they cannot cancel
        value = (value + digit) / _BASE
    return (value + carry) * 4 / _BASE


def _digits(numbers: Floats) -> Floats:
    """Return the digits of half of each number, the highest first, with either sign."""
    rest, digits = numbers / 2, []
    for _ in range(_DIGITS):
        digits.append(np.rint(rest := rest * _BASE))
        rest = rest - digits[-1]
    return np.array(digits)


def _heights(construction: Fields, *, signed: bool) -> Floats:
    """Return the heights, scaled to at most 1. The inequalities do not depend on their scale."""
    heights = floats(construction, "heights", STEPS)
    if not signed and heights.min() < 0:
        raise Invalid(f"heights[{heights.argmin()}] is negative.")
    bits = _DIGITS * (_BASE.bit_length() - 1) - 1
    heights = np.ldexp(np.rint(np.ldexp(heights, bits - math.frexp(abs(heights).max())[1])), -bits)
    if abs(math.fsum(heights.tolist())) * 1e20 <= abs(heights).max():
        raise Invalid("The heights sum to 0, or to less than 1e-20 of the largest.")
    return heights


def _peak_ratio(heights: Floats, peak: float) -> float:
    return float(2 * len(heights) * peak / math.fsum(heights.tolist()) ** 2)


def verify_first(construction: Fields) -> float:
    heights = _heights(construction, signed=False)
    return _peak_ratio(heights, convolve(heights, heights).max())


def verify_second(construction: Fields) -> float:
    heights = _heights(construction, signed=False)
    knots = convolve(heights, heights)
    squares = 2 * (knots * knots).sum() + (knots[1:] * knots[:-1]).sum()
    return float(squares / (3 * knots.sum() * knots.max()))


def verify_third(construction: Fields, variant: str) -> float:
    heights = _heights(construction, signed=True)
    knots = convolve(heights, heights)
    return _peak_ratio(heights, (abs(knots) if variant == "max_of_abs" else knots).max())


def verify_overlap(construction: Fields, slack: float = 0.0) -> float:
    heights = floats(construction, "heights", STEPS)
    for index in (heights.argmin(), heights.argmax()):
        if not 0 <= heights[index] <= 1:
            raise Invalid(f"heights[{index}] is {heights[index]}, which is outside [0, 1].")
    error = math.fsum([*heights.tolist(), -len(heights) / 2])  # it is 0 only if the sum is exact
    if abs(error) > slack:
        reason = f"The heights must sum to half their number, and miss that by {error:.3g}."
        raise near_miss(reason, abs(error) / len(heights))
    return float(2 * convolve(heights[::-1], 1 - heights).max() / len(heights))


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
