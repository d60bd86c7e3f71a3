"""MAP-Elites: a grid over features, with the best program of each cell."""

import math
from collections.abc import Sequence

from cladist.core.attempts import Outcome
from cladist.search.members import Member

Point = tuple[float | None, ...]
Cell = tuple[int | None, ...]

_STRUCTURE = ("size", "loops", "branches")
_MOST_CELLS = 100
_FINEST_METRIC = 2.0**-60
_FINEST_COUNT = 0.25


def locate(outcome: Outcome, features: Sequence[str]) -> Point:
    """Return a program's features, on a scale where no outlier can crowd the others together.

    Partly correct programs have no coordinates, and so share a cell of their own.
    """
    if outcome.rank is None or not outcome.rank.correct:
        return (None,) * len(features or _STRUCTURE)
    if features:
        values = [outcome.metrics.get(name) for name in features]
    else:
        values = [outcome.traits.get(name, 0.0) for name in _STRUCTURE]
    return tuple(None if value is None else math.asinh(value) for value in values)


class GridAxis:
    """Bins that double in width as the range grows. Old bins merge whole, so no elite is lost."""

    def __init__(self, bins: int, width: float) -> None:
        self._bins, self._width = bins, width
        self._low, self._high = math.inf, -math.inf

    def bin(self, value: float | None) -> int | None:
        return None if value is None else math.floor(value / self._width)

    def stretch(self, value: float | None) -> bool:
        """Cover the value, and tell whether the bins changed."""
        if value is None or self._low <= value <= self._high:
            return False
        self._low, self._high = min(self._low, value), max(self._high, value)
        before = self._width
        while self._high // self._width - self._low // self._width >= self._bins:
            self._width *= 2
        return self._width != before


class Grid:
    def __init__(self, features: Sequence[str]) -> None:
        dimensions = len(features or _STRUCTURE)
        bins = min(max(round(_MOST_CELLS ** (1 / dimensions)), 2), 12)
        finest = _FINEST_METRIC if features else _FINEST_COUNT
        self._axes = [GridAxis(bins, finest) for _ in range(dimensions)]
        self.cells: dict[Cell, tuple[Member, Point]] = {}

    @property
    def elites(self) -> list[Member]:
        return [member for member, _ in self.cells.values()]

    def cell(self, point: Point) -> Cell:
        return tuple(map(GridAxis.bin, self._axes, point))

    def add(self, member: Member, point: Point) -> None:
        if sum(map(GridAxis.stretch, self._axes, point)):
            held, self.cells = self.cells, {}
            for entry in held.values():
                self._place(*entry)
        self._place(member, point)

    def _place(self, member: Member, point: Point) -> None:
        cell = self.cell(point)
        holder = self.cells.get(cell)
        if holder is None or (member.rank >= holder[0].rank and member.merit > holder[0].merit):
            self.cells[cell] = member, point
