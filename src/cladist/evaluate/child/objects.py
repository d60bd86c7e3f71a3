"""A construction as plain JSON values: its numbers, and a short description of it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

from cladist.evaluate.child.faults import Invalid

_SHOWN_FIELDS, _SHOWN_COLUMNS = 8, 4


def as_text(construction: Any) -> str:
    """Return it as JSON, which is the form that is verified and stored."""
    try:
        return json.dumps(construction, separators=(",", ":"), default=_plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise Invalid(f"A construction is made of real numbers, lists and dicts: {error}") from None


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist") and not isinstance(listed := value.tolist(), type(value)):
        return listed
    if isinstance(value, (set, frozenset, range)):
        return sorted(value)
    raise TypeError(f"{value!r:.60} is none of these.")


def holders(value: Any) -> Iterator[Any]:
    """Yield every list and dict in a value."""
    if isinstance(value, (list, dict)):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, (list, dict)):
                yield from holders(item)


def numbers(value: Any) -> list[float]:
    items = (each.values() if isinstance(each, dict) else each for each in holders([value]))
    return [item for item in chain.from_iterable(items) if type(item) in (int, float)]


def alike(one: Any, other: Any) -> bool:
    """Tell whether two objects hold the same numbers, in any order and up to a tiny nudge."""
    left, right = sorted(numbers(one)), sorted(numbers(other))
    if not left or len(left) != len(right):
        return bool(one == other)
    scale = max(-left[0], left[-1])
    return all(abs(a - right[index]) * 10**7 <= scale for index, a in enumerate(left))


def describe(value: Any, name: str = "It") -> str:
    """Give shapes and ranges, and never the object itself."""
    if isinstance(value, dict):
        fields = list(value.items())[:_SHOWN_FIELDS]
        return "; ".join(describe(item, f"{key:.40}") for key, item in fields)
    found = numbers(value)
    if not isinstance(value, list):
        return f"{name} is {_short(value)}" if found else f"{name} is no number"
    shape: list[int] = []
    row: Any = value
    while isinstance(row, list):
        shape.append(len(row))
        row = row[0] if row else None
    text = f"{name} has the shape {' x '.join(map(str, shape))}"
    if len(shape) == 2 and shape[1] <= _SHOWN_COLUMNS and 0 < len(found) == shape[0] * shape[1]:
        columns = (_range(found[start :: shape[1]]) for start in range(shape[1]))
        return f"{text}, with columns {', '.join(columns)}"
    return f"{text}, {_range(found)}, with {found.count(0)} zeros" if found else text


def _range(found: list[float]) -> str:
    return f"from {_short(min(found))} to {_short(max(found))}"


def _short(number: float) -> str:
    return f"{number:.3g}" if abs(number) < 1e300 else "a huge number"
