"""From ranges of parameters to the sizes of a sweep."""

import re
from collections.abc import Sequence
from itertools import product
from math import prod

from cladist.core.errors import InputError
from cladist.core.task import Task

MAX_SIZES = 500
_RANGE = re.compile(r"\s*([^=\s]+)\s*=\s*(-?\d{1,18})\s*\.\.\s*(-?\d{1,18})\s*")


def read_ranges(params: Sequence[str]) -> tuple[list[dict[str, int]], list[str]]:
    """Return the sizes, and the ``--param`` values that give the middle one."""
    ranges, plain = {}, []
    for text in params:
        if found := _RANGE.fullmatch(text):
            ranges[found[1]] = range(int(found[2]), int(found[3]) + 1)
            if not ranges[found[1]]:
                raise InputError(f"The range {text} is empty. Put the smaller number first.")
        elif re.search(r"=\s*-?[\d.]*\d\s*\.\.", text):
            raise InputError(f"A range runs between two whole numbers, and got {text!r:.80}.")
        else:
            plain.append(text)
    if not ranges:
        raise InputError("A sweep needs a range, as in --param n=20..30.")
    if (count := prod(map(len, ranges.values()))) > MAX_SIZES:
        raise InputError(f"A sweep takes up to {MAX_SIZES} sizes, not {count:,}. Split the range.")
    sizes = [dict(zip(ranges, values, strict=True)) for values in product(*ranges.values())]
    return sizes, [*plain, *(f"{name}={it[len(it) // 2]}" for name, it in ranges.items())]


def swept(task: Task, sizes: Sequence[dict[str, int]]) -> Task:
    if not task.constructs:
        raise InputError(
            f"A sweep keeps the best object of each size, and {task.name} has no verifier for "
            "one. Add verify_construction(construction, params); docs/constructions.md shows how."
        )
    return task.model_copy(update={"sizes": tuple(sizes)})
