"""Adds up the sampler's stacks by function and by line."""

from __future__ import annotations

import ast
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

_CALLEES = 0.25
"""How much of its callees' time a function might win, by asking less of them."""
_PASSED_ON = 0.02
"""The same, for one that does hardly more than call them."""
_LINES = 3


@dataclass(frozen=True)
class HotSpot:
    target: str
    """``PATH:FUNCTION``, or ``PATH`` for the code outside any function."""
    share: float | None
    """Of the benchmark's time, in it or in the libraries that it calls. None if not measured."""
    with_callees: float | None = None
    lines: tuple[tuple[int, float], ...] = ()
    """Its slowest lines, each with its share."""

    @property
    def promise(self) -> float:
        own = self.share or 0
        callees = max((self.with_callees or 0) - own, 0)
        return own + min(_CALLEES * callees, 3 * own + _PASSED_ON * callees)

    def __str__(self) -> str:
        if self.share is None:
            return f"{self.target}: the benchmark builds or runs it"
        text = f"{self.target}: {self.share:.0%} of the time"
        if self.with_callees and self.with_callees > self.share + 0.01:
            text += f", {self.with_callees:.0%} with what it calls"
        lines = ", ".join(f"line {at} ({share:.0%})" for at, share in self.lines)
        return f"{text}; {lines}" if lines else text


def _functions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, int, int]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef)):
            yield prefix + child.name, child.lineno, child.end_lineno or child.lineno
        elif not isinstance(child, ast.expr):
            inside = f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix
            yield from _functions(child, inside)


def hot_spots(report: str, read: Callable[[str], str | None]) -> list[HotSpot]:
    """Return the functions, the most promising first. ``read`` gives the files that count."""

    @cache
    def functions_of(path: str) -> list[tuple[str, int, int]] | None:
        with suppress(SyntaxError, ValueError, RecursionError):
            if (text := read(path)) is not None:
                return list(_functions(ast.parse(text.removeprefix("\ufeff"))))
        return None

    @cache
    def locate(frame: str) -> tuple[str, int] | None:
        path, _, at = frame.rpartition(":")
        if not at.isdigit() or (functions := functions_of(path)) is None:
            return None
        inside = (f"{path}:{name}" for name, first, last in functions if first <= int(at) <= last)
        return next(inside, path), int(at)

    stacks: Any = Counter()
    for line in report.splitlines():
        with suppress(ValueError, TypeError):
            stacks.update(json.loads(line))
    total = sum(stacks.values()) or 1
    own: defaultdict[str, float] = defaultdict(float)
    within: defaultdict[str, float] = defaultdict(float)
    lines: defaultdict[str, Any] = defaultdict(Counter)
    for stack, seconds in stacks.items():
        places = list(map(locate, stack.split("\n")))
        if places[0]:
            own[places[0][0]] += seconds / total
        for name, at in dict(filter(None, reversed(places))).items():
            within[name] += seconds / total
            lines[name][at] += seconds / total

    def slowest(name: str) -> tuple[tuple[int, float], ...]:
        found = lines[name].most_common(_LINES)
        return tuple((at, round(share, 3)) for at, share in found if share >= 0.02)

    spots = [HotSpot(it, round(own[it], 3), round(within[it], 3), slowest(it)) for it in within]
    return sorted(spots, key=lambda spot: -spot.promise)
