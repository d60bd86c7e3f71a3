"""Notices a program that answers a repeated input from memory, which a timed task would reward."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Any

from cladist.evaluate.child import codec

FIRST_CALL, RECALLED = "first call ", "recalled "
"""Events. Each is followed by the input's number, and the first also by its CPU seconds."""

_MOST_INPUTS = 50
_LEAST_S = 2e-4
_FACTOR = 10


class RecallCheck:
    def __init__(self) -> None:
        self._inputs: dict[tuple[str, int], tuple[int, float]] = {}
        """The number and the first time of each. A time of 0 needs no further look."""
        self.events: list[str] = []

    def call(
        self, name: str, function: Any, anew: Callable[[], Any], args: Any, kwargs: Any
    ) -> Any:
        """Call the function. ``anew`` gives the same one from a newly loaded module."""
        try:
            data = bytes(codec.encode((args, kwargs)))
        except TypeError:  # a callback need not give the same answers twice
            return function(*args, **kwargs)
        key, modules = (name, hash(data)), len(sys.modules)
        result, seconds = _timed(function, args, kwargs)
        number, first = self._inputs.get(key, (len(self._inputs), 0.0))
        if key not in self._inputs and number < _MOST_INPUTS:
            # A first call that imports or compiles is slow for a reason of its own.
            self._inputs[key] = number, seconds if len(sys.modules) == modules else 0.0
            self.events.append(f"{FIRST_CALL}{number} {seconds:.9f}")
        elif first > max(_LEAST_S, _FACTOR * seconds):
            self._inputs[key] = number, 0.0
            if _timed(anew(), *codec.decode(data))[1] > max(_LEAST_S, _FACTOR * seconds):
                self.events.append(f"{RECALLED}{number}")
        return result


def _timed(function: Any, args: Any, kwargs: Any) -> tuple[Any, float]:
    started = time.process_time()
    return function(*args, **kwargs), time.process_time() - started
