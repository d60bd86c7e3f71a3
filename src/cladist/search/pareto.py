"""The programs that no other beats on every metric, or on some instance."""

import math
from collections.abc import Mapping

from cladist.search.members import Member

_LARGEST = 32
_MOST = 10_000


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


class Specialists:
    """The best program on each of the task's instances."""

    def __init__(self) -> None:
        self._best: dict[str, tuple[float, Member]] = {}

    def add(self, member: Member, instances: Mapping[str, float]) -> None:
        for name, score in instances.items():
            held = self._best.get(name)
            if (score, member.rank) > (held[0], held[1].rank) if held else len(self._best) < _MOST:
                self._best[name] = score, member

    def other_than(self, leader: Member) -> list[Member]:
        """List each once for every instance that it wins."""
        return [member for _, member in self._best.values() if member is not leader]
