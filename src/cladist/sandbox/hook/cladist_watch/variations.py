"""Inputs near a recorded one, which keep what a function may fairly assume of its arguments.

Sequences of one length are cut alike, square matrices stay square, and graphs stay closed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
_SHORT_TUPLE = 8
_SHORT_TEXT = 12
_ENDINGS = ("a", "A", "é", '"\n')


def _length(value: Any) -> int | None:
    """A short tuple is a record, a short text a name or an option, and most dicts records too."""
    kind = type(value)
    if kind.__name__ in ("ndarray", "DataFrame", "Series"):
        return len(value) if value.ndim else None
    if kind in (list, set, frozenset):
        return None if _is_graph(value) else len(value)
    if kind is dict:
        return len(value) if len(value) > _SHORT_TUPLE else None
    if kind in (tuple, str, bytes):
        return len(value) if len(value) > (_SHORT_TUPLE if kind is tuple else _SHORT_TEXT) else None
    return None


def _is_graph(rows: Any) -> bool:
    if type(rows) is not list or not all(type(row) in (list, set) for row in rows[:50]):
        return False
    ends = (it[0] if type(it) is tuple and it else it for row in rows[:50] for it in row)
    return len(set(map(len, rows[:50]))) > 1 and all(
        type(it) is int and it < len(rows) for it in ends
    )


def _pick(value: Any, places: Sequence[int]) -> Any:
    kind = type(value)
    if hasattr(value, "iloc"):
        picked = value.iloc[list(places)]
        return picked.reset_index(drop=True) if "Range" in type(value.index).__name__ else picked
    if hasattr(value, "ndim"):
        rows = value[list(places)]
        return rows[:, list(places)] if value.ndim == 2 and len(value) == value.shape[1] else rows
    items = list(value.items() if kind is dict else value)
    picked = [items[at] for at in places]
    if kind is dict:
        gone = value.keys() - dict(picked).keys()
        return {key: _without(it, gone) for key, it in picked}
    if (
        kind is list
        and len(items) > 3
        and all(type(it) is list and len(it) == len(items) for it in items)
    ):
        return [[row[at] for at in places] for row in picked]
    return "".join(picked) if kind is str else kind(picked)


def _without(neighbours: Any, gone: set[Any]) -> Any:
    def stays(it: Any) -> bool:
        end = it[0] if type(it) is tuple and it and it not in gone else it
        return end not in gone

    try:
        if type(neighbours) is dict:
            return {key: it for key, it in neighbours.items() if key not in gone}
        return (
            type(neighbours)(filter(stays, neighbours))
            if type(neighbours) in (list, set)
            else neighbours
        )
    except TypeError:  # they cannot be keys
        return neighbours


def _mapped(arguments: Arguments, change: Callable[[Any], Any]) -> Arguments:
    """Change each argument, and what the objects among them were made from."""

    def changed(value: Any) -> Any:
        if type(value).__name__ != "Unbuilt":
            return change(value)
        history = [(name, *_mapped((a, k), change)) for name, a, k in value.history]
        return type(value)(value.kind, history)

    args, kwargs = arguments
    return tuple(map(changed, args)), {name: changed(it) for name, it in kwargs.items()}


def _values(arguments: Arguments) -> list[Any]:
    found: list[Any] = []
    _mapped(arguments, found.append)
    return found


def _picked(arguments: Arguments, length: int, places: Sequence[int]) -> Arguments:
    def change(value: Any) -> Any:
        if type(value) is int and value == length > 3:
            return len(places)
        return _pick(value, places) if _length(value) == length else value

    return _mapped(arguments, change)


def _lengths(arguments: Arguments) -> list[int]:
    return sorted({it for it in map(_length, _values(arguments)) if it}, reverse=True)


def _replaced(arguments: Arguments, old: Any, new: Any) -> Arguments:
    return _mapped(arguments, lambda it: new if it is old else it)


def cut(args: Any, kwargs: Any, most: int) -> Arguments:
    arguments: Arguments = (tuple(args), kwargs)
    for length in (it for it in _lengths(arguments) if it > most):
        arguments = _picked(arguments, length, range(most))
    return arguments


def smaller(arguments: Arguments) -> Iterator[Arguments]:
    for length in _lengths(arguments)[:3]:
        sizes = {0, 1, 2, 3, 5, 8, length - 1, *(length * part // 12 for part in range(12))}
        sizes |= {2**power for power in range(4, length.bit_length())}
        for size in sorted(it for it in sizes if it < length):
            yield _picked(arguments, length, range(size))
            yield _picked(arguments, length, range(length - size, length))
        step = length // 8 + 1
        for start in range(0, length, step):
            yield _picked(arguments, length, [*range(start), *range(start + step, length)])
    for value in (it for it in _values(arguments) if type(it) is int and it > 0):
        for other in sorted({0, 1, 2, 3, value - 1, *(value * part // 8 for part in range(8))}):
            if other < value:
                yield _replaced(arguments, value, other)


def nearly(arguments: Arguments) -> Iterator[Arguments]:
    """Yield inputs that take about the same work."""
    for length in _lengths(arguments)[:1]:
        yield _picked(arguments, length, range(1, length))
        yield _picked(arguments, length, range(length - 2))
    for value in (it for it in _values(arguments) if type(it) is int and it > 10):
        yield _replaced(arguments, value, value - 1)
        yield _replaced(arguments, value, value - 2)


def asked_before(arguments: Arguments, method: str) -> Iterator[Arguments]:
    """Yield a method's call on an object that had the same call earlier, to show a stale cache."""
    args, kwargs = arguments
    if args and type(made := args[0]).__name__ == "Unbuilt":
        steps = made.history
        for at in sorted({1, len(steps) // 2, len(steps) - 1} - {0, len(steps)}):
            history = [*steps[:at], (method, args[1:], kwargs), *steps[at:]]
            yield (type(made)(made.kind, history), *args[1:]), kwargs


def varied(arguments: Arguments, rng: Random, *, ordered: bool) -> Arguments:
    """Return a small random input. If the function speaks of order, values and order are kept."""
    for length in _lengths(arguments):
        size = rng.choice([0, 1, 2, 3, 5, 9, 17, 40, 130, 300])
        start = rng.randrange(max(length - size, 0) + 1) * rng.randrange(2)
        places = list(range(start, min(start + size, length)))
        is_text = any(type(it) in (str, bytes) and len(it) == length for it in _values(arguments))
        if not is_text and rng.random() < 0.7:
            places = sorted(rng.sample(range(length), len(places)))
            places = sorted(places + rng.sample(places, len(places) // 3 * rng.randrange(2)))
            if not ordered and rng.random() < 0.6:
                rng.shuffle(places)
        arguments = _picked(arguments, length, places)
    return _mapped(arguments, lambda it: _nudged(it, rng, ordered))


def _nudged(value: Any, rng: Random, ordered: bool) -> Any:
    """A lone number is often a size, so it keeps its sign."""
    kind = type(value)
    if rng.random() < 0.5:
        return value
    if kind is bool:
        return not value
    if kind is int and value > 0:
        return rng.choice(
            [1, 2, 3, value + 1, rng.randint(1, value), rng.randint(1, min(value, 60))]
        )
    if kind is float:
        return value * rng.uniform(0.5, 1)
    if kind is str and len(value) > _SHORT_TEXT:
        at = rng.randrange(len(value))
        return value[:at] + _other_item(value[at : at + 5], rng) + value[at + 5 :]
    if ordered:
        return value
    if kind is list:
        return [_other_item(it, rng) if rng.random() < 0.4 else it for it in value]
    if kind.__name__ == "ndarray" and value.ndim == 1 and value.dtype.kind in "if":
        return value * rng.choice([-1, 2])
    return value


def _other_item(item: Any, rng: Random) -> Any:
    if type(item) is str:
        return rng.choice([item.swapcase(), f" {item}", "", *(item + it for it in _ENDINGS)])
    if type(item) is dict:  # a record's numbers may name other records, so only its texts change
        return {k: _other_item(it, rng) if type(it) is str else it for k, it in item.items()}
    if type(item) in (int, float):
        return rng.choice([-item, item + 1, type(item)(0), item * 2])
    return item
