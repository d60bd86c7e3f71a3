"""The programs that no other beats on every metric."""

import math
from collections.abc import Mapping

from cladist.search.members import Member

_LARGEST = 32


class Front:
    """All metrics are maximised, and a missing one counts as the worst."""

    def __init__(self) -> None:
        self._names: dict[str, None] = {}
        self._points: dict[Member, list[float]] = {}

    @property
    def members(self) -> list[Member]:
        """Empty until there are two metrics to trade against each other."""
        return list(self._points) if len(self._names) > 1 else []

    def add(self, member: Member, metrics: Mapping[str, float]) -> None:
        for name in sorted(metrics.keys() - self._names.keys()):
            self._names[name] = None
            for other in self._points.values():
                other.append(-math.inf)
        point = [float(metrics.get(name, -math.inf)) for name in self._names]
        if any(_covers(other, point) for other in self._points.values()):
            return
        self._points = {
            rival: other for rival, other in self._points.items() if not _covers(point, other)
        }
        self._points[member] = point
        if len(self._points) > _LARGEST:
            del self._points[self._least_missed()]

    def _least_missed(self) -> Member:
        """Return the oldest member that leads on no metric."""
        members = list(self._points)
        columns = zip(*self._points.values(), strict=True)
        leaders = {members[column.index(max(column))] for column in columns}
        return next((member for member in members if member not in leaders), members[0])


def _covers(one: list[float], other: list[float]) -> bool:
    return all(map(float.__ge__, one, other))
