"""Read untrusted numbers: type, shape, finiteness and size, before any arithmetic."""

import math
import reprlib
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from fractions import Fraction
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cladist import Invalid

Fields = Mapping[str, Any]
Exact = NDArray[Any]
"""An array of Python's own numbers, whose arithmetic never overflows."""
Size = int | range


def between(least: int, most: int) -> range:
    return range(least, most + 1)


def describe(allowed: Size) -> str:
    return f"{allowed[0]:,} to {allowed[-1]:,}" if isinstance(allowed, range) else f"{allowed:,}"


def field(record: object, key: str) -> Any:
    if not isinstance(record, Mapping) or key not in record:
        raise Invalid(f'Expected an object with "{key}", but got {reprlib.repr(record)}.')
    return record[key]


def items(value: object, what: str, size: Size) -> list[Any]:
    """Return a list, tuple or array as a list, if its length is allowed."""
    if not (isinstance(value, list | tuple | np.ndarray) and np.iterable(value)):
        raise Invalid(f"{what} must be a list, not {reprlib.repr(value)}.")
    if len(value) not in (size if isinstance(size, range) else [size]):
        raise Invalid(f"{what} must have {describe(size)} entries, not {len(value):,}.")
    return list(value)


def real(value: object, what: str) -> float:
    """Return a finite int or float unchanged."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise Invalid(f"{what} must be a real number, not {reprlib.repr(value)}.")
    if not abs(value) <= sys.float_info.max:  # written so that NaN fails
        raise Invalid(f"{what} is not finite, or is too large for a 64-bit float.")
    return value


def integer(value: object, what: str) -> int:
    number = real(value, what)
    if number != int(number):
        raise Invalid(f"{what} must be an integer, not {number!r}.")
    return int(number)


def array(
    record: object, key: str, *shape: Size, entry: Callable[[object, str], complex] = real
) -> Exact:
    """Return ``record[key]`` as a rectangular array. A range allows any of its lengths."""
    sizes = list(shape)

    def read(value: object, what: str, depth: int) -> Any:
        if depth == len(sizes):
            return entry(value, what)
        entries = items(value, what, sizes[depth])
        sizes[depth] = len(entries)  # the first row sets the length of the others
        return [read(item, f"{what}[{index}]", depth + 1) for index, item in enumerate(entries)]

    return np.array(read(field(record, key), key, 0), dtype=object)


def floats(record: object, key: str, *shape: Size) -> NDArray[np.float64]:
    """Like ``array``, as the nearest floats. Lists of plain numbers are read at NumPy's speed."""
    value = field(record, key)
    with suppress(TypeError, ValueError, OverflowError):
        leaves = chain.from_iterable(value) if len(shape) == 2 else value
        if type(value) is list and set(map(type, leaves)) <= {int, float}:
            found = np.array(value, dtype=float)
            sizes = zip(found.shape, shape, strict=True)
            fits = all(n in size if isinstance(size, range) else n == size for n, size in sizes)
            if fits and np.isfinite(found).all():
                return found
    return array(record, key, *shape).astype(float)  # it says what is wrong


def scaled(numbers: Exact) -> tuple[Exact, int]:
    """Return integers and a unit such that ``integers / unit`` equals ``numbers`` exactly."""
    ratios = [number.as_integer_ratio() for number in numbers.flat]
    unit = max(denominator for _, denominator in ratios)  # all are powers of two
    integers = [numerator * (unit // denominator) for numerator, denominator in ratios]
    return np.array(integers, dtype=object).reshape(numbers.shape), unit


def nearest_float(value: Fraction) -> float:
    if abs(value) > sys.float_info.max:
        raise Invalid("The value is too large for a 64-bit float.")
    return float(value)


def require_distinct(rows: Exact, what: str) -> None:
    # Sorted, not hashed: a file can hold long integers whose hashes all collide.
    ordered = sorted((row, index) for index, row in enumerate(rows.reshape(len(rows), -1).tolist()))
    for (row, earlier), (following, index) in pairwise(ordered):
        if row == following:
            raise Invalid(f"{what}[{index}] repeats {what}[{earlier}].")


def near_miss(reason: str, violation: Fraction | float) -> Invalid:
    """Return a refusal whose partial credit grows as the violation shrinks."""
    # The square root keeps tiny violations apart, and the cap keeps the credit below 1.
    return Invalid(reason, credit=0.99 / (1 + math.sqrt(min(violation, 1e100))))
