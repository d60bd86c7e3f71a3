"""Finds the parts of a result that a caller could not change without changing something else."""

from __future__ import annotations

from typing import Any

_MOST_VALUES = 2_000
_CONTAINERS = (list, tuple, dict)
_MUTABLE = (list, dict, set, bytearray)


def _mutable_parts(top: Any) -> list[Any] | None:
    """Return each as often as it occurs, or None for a value too large to look through."""
    parts, seen, waiting, left = [], set(), [top], _MOST_VALUES
    while waiting:
        value = waiting.pop()
        if isinstance(value, _MUTABLE) or type(value).__name__ == "ndarray":
            parts.append(value)
        if type(value) in _CONTAINERS and id(value) not in seen:
            seen.add(id(value))
            if (left := left - len(value)) < 0:
                return None
            waiting += value.values() if type(value) is dict else value
    return parts


def _owner(part: Any) -> int:
    """A view of an array has the array's memory."""
    base = part.base if type(part).__name__ == "ndarray" else None
    return id(part if base is None else base)


def sharing(result: Any, arguments: list[Any]) -> dict[str, bool]:
    """Say whether the result shares parts with itself and with the arguments, if that is known."""
    if (parts := _mutable_parts(result)) is None:
        return {}
    found = {"itself": len(set(map(id, parts))) < len(parts)}
    if parts and (given := _mutable_parts(arguments)) is not None:
        found["an argument"] = not set(map(_owner, given)).isdisjoint(map(_owner, parts))
    return found
