"""The uncertainty inequality: the last sign change of a sum of Hermite polynomials."""

import math
import struct
from bisect import bisect_left
from fractions import Fraction
from itertools import pairwise

from cladist import Invalid

from .data import Fields, array, between
from .judging import Problem

Polynomial = list[int]
"""Coefficients, the highest power first. Only the roots and signs matter, not the scale."""
_FLOATS = range(0x7FF << 52)
"""The bit patterns of the finite floats from 0 up, which sort as the floats do."""


def verify(construction: Fields, terms: int) -> float:
    weights = [Fraction(weight) for weight in array(construction, "coefficients", terms)]
    if not any(weights):
        raise Invalid("All coefficients are 0, so the function is 0.")
    chain = _sturm_chain(_odd_part(_hermite_sum(weights)))
    at_infinity = _sign_changes([polynomial[0] for polynomial in chain])

    def beyond_roots(bits: int) -> bool:
        return _sign_changes([_value(p, _float(bits)) for p in chain]) == at_infinity

    # The first float with no root above it errs upwards, so the bound is never flattered.
    bits = bisect_left(_FLOATS, True, key=beyond_roots)
    if bits not in _FLOATS:
        raise Invalid("The last sign change is too large for a 64-bit float.")
    return _float(bits) / (2 * math.pi)


def _hermite_sum(weights: list[Fraction]) -> Polynomial:
    """Return the sum as a polynomial in x², with one more term that makes it 0 at 0."""
    hermites = [_hermite(4 * index) for index in range(len(weights) + 1)]
    at_zero = sum((w * h[0] for w, h in zip(weights, hermites, strict=False)), Fraction(0))
    total = [Fraction(0)] * len(hermites[-1])
    for weight, hermite in zip([*weights, -at_zero / hermites[-1][0]], hermites, strict=True):
        for power, coefficient in enumerate(hermite):
            total[power] += weight * coefficient
    unit = math.lcm(*(coefficient.denominator for coefficient in total))
    return _reduced([int(coefficient * unit) for coefficient in reversed(total)])


def _hermite(degree: int) -> list[int]:
    """Return the coefficients of 1, x², x⁴ and so on, for a degree that 4 divides."""
    factorial = math.factorial
    return [
        (-4) ** k * factorial(degree) // (factorial(degree // 2 - k) * factorial(2 * k))
        for k in range(degree // 2 + 1)
    ]


def _reduced(polynomial: Polynomial) -> Polynomial:
    """Drop leading zeros and the common factor."""
    common = math.gcd(*polynomial)
    start = next((index for index, value in enumerate(polynomial) if value), len(polynomial))
    return [value // common for value in polynomial[start:]]


def _divide(dividend: Polynomial, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
    """Return positive multiples of the quotient and the remainder."""
    steps = len(dividend) - len(divisor) + 1
    scale = abs(divisor[0]) ** steps  # keeps every division exact
    rest = [value * scale for value in dividend]
    quotient = []
    for start in range(steps):
        quotient.append(rest[start] // divisor[0])
        for offset, value in enumerate(divisor):
            rest[start + offset] -= quotient[-1] * value
    return _reduced(quotient), _reduced(rest)


def _sturm_chain(polynomial: Polynomial) -> list[Polynomial]:
    """Return Sturm's chain, which ends in the greatest common divisor with the derivative."""
    degree = len(polynomial) - 1
    chain = [polynomial, [value * (degree - i) for i, value in enumerate(polynomial[:-1])]]
    while chain[-1]:
        chain.append([-value for value in _divide(chain[-2], chain[-1])[1]])
    return chain[:-1]


def _odd_part(polynomial: Polynomial) -> Polynomial:
    """Keep, once each, the roots at which the sign changes."""
    repeated = _sturm_chain(polynomial)[-1]
    if len(repeated) == 1:
        return polynomial
    every_root, _ = _divide(polynomial, repeated)
    return _divide(every_root, _odd_part(repeated))[0]


def _value(polynomial: Polynomial, point: float) -> int:
    """Return a positive multiple of the polynomial's value."""
    numerator, denominator = point.as_integer_ratio()
    total, scale = 0, 1
    for coefficient in polynomial:
        total, scale = total * numerator + coefficient * scale, scale * denominator
    return total


def _sign_changes(values: list[int]) -> int:
    return sum(a != b for a, b in pairwise(value > 0 for value in values if value))


def _float(bits: int) -> float:
    return float(struct.unpack("d", struct.pack("q", bits))[0])


UNCERTAINTY = Problem(
    "uncertainty-hermite", verify, {"terms": between(1, 8)}, defaults={"terms": 3}
)
