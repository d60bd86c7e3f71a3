"""Simulated annealing of an object's floats. It knows nothing but the task's own verifier."""

from __future__ import annotations

import json
import math
import sys
import time
from collections.abc import Callable
from random import Random
from typing import Any

from cladist.evaluate.child.objects import as_text, holders, numbers

_LONGEST_ROW = 16
_COOLING = 1e-2
"""How far the temperature falls, before the last steps take only gains."""
_COLD_SHARE = 0.1
_WIDER, _NARROWER = 1.06, 0.975
"""They settle where about three moves in ten are taken."""
_HOPELESS = 2000
"""If none of this many first moves is valid, the numbers cannot move."""


class _Move:
    """Shifts some columns of one row, by a step that follows how often such moves are taken."""

    def __init__(self, rows: list[Any], keys: list[Any] | None) -> None:
        """With no ``keys``, the one row is a long list, and any entry of it moves."""
        self.rows, self.keys = rows, keys
        values = [row[key] for row in rows for key in keys or range(len(row))]
        self.widest = (max(values) - min(values)) or abs(values[0]) or 1.0
        self.step = 0.01 * self.widest
        self.weight = len(rows) if keys else len(values)


def _moves(construction: Any) -> list[_Move]:
    tables: dict[tuple[Any, ...], list[Any]] = {}
    moves = []
    for row in holders(construction):
        places = row.items() if isinstance(row, dict) else enumerate(row)
        keys = tuple(key for key, value in places if type(value) is float)
        if len(keys) > _LONGEST_ROW and isinstance(row, list):
            if all(type(value) in (int, float) for value in row):
                moves.append(_Move([row], None))
        elif keys:
            tables.setdefault(keys, []).append(row)
    for keys, rows in tables.items():
        moves += [_Move(rows, [key]) for key in keys]
        moves += [_Move(rows, list(keys))] * (len(keys) > 1)
    return moves


def rough_seconds(measure: Callable[[Any], object], construction: Any) -> float:
    """Guess a verification's time from the calls that it makes, which no clock disturbs."""
    measure(construction)  # the first one may import and fill caches
    events: list[None] = []
    sys.setprofile(lambda *_: events.append(None))
    try:
        measure(construction)
    finally:
        sys.setprofile(None)
    return 3e-7 * (len(events) + len(numbers(construction)))


def polish(
    construction: Any,
    score: float,
    measure: Callable[[Any], float | None],
    *,
    steps: int,
    heat: float,
    seconds: float,
    rng: Random,
) -> Any:
    """Return the best object that it has met, which may be the one that it was given.

    ``measure`` gives None for an invalid object. The first temperature is ``heat`` times the
    score's share for each number. The steps end early if the ``seconds`` do.
    """
    moves, best, best_score = _moves(construction), as_text(construction), score
    if not moves:
        return construction
    weights = [move.weight for move in moves]
    hottest, started = heat * (abs(score) or 1) / sum(weights), time.monotonic()
    unsaved, moved, done, hurried = False, False, 0.0, False
    for count, move in enumerate(rng.choices(moves, weights, k=steps)):
        # The clock has no say in a run that is on course, which a seed therefore repeats.
        spent = (time.monotonic() - started) / seconds
        hurried = hurried or spent > count / steps + 0.1
        done = max(done, spent if hurried else count / steps)
        if done >= 1 or (count == _HOPELESS and not moved):
            break
        row = rng.choice(move.rows)
        old = {key: row[key] for key in move.keys or [rng.randrange(len(row))]}
        new = {key: value + rng.gauss(0, move.step) for key, value in old.items()}
        _put(row, new)
        found = measure(construction)
        warmth = done / (1 - _COLD_SHARE)
        temperature = hottest * _COOLING**warmth if warmth < 1 else 0
        if found is None or found < score + temperature * math.log(1 - rng.random()):
            _put(row, old)
            move.step = max(move.step * _NARROWER, 1e-15 * move.widest)
            continue
        if unsaved and found < score:  # the best is copied only as it is left
            _put(row, old)
            best, unsaved = as_text(construction), False
            _put(row, new)
        score, moved, move.step = found, True, min(move.step * _WIDER, move.widest)
        if score > best_score:
            best_score, unsaved = score, True
    return construction if unsaved else json.loads(best)


def _put(row: Any, values: dict[Any, float]) -> None:
    for key, value in values.items():
        row[key] = value
