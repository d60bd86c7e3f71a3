"""Where a stalled search starts again."""

from bisect import bisect
from collections import deque

from cladist.search.members import Member

_REMEMBERED = 200
_BRED = 2
"""A single child says too little about its parent."""


class Novelty:
    """A program that scores unlike any that was bred from is probably another kind of program."""

    def __init__(self) -> None:
        self._recent: deque[Member] = deque(maxlen=_REMEMBERED)
        self._bred: deque[float] = deque(maxlen=_REMEMBERED)

    def add(self, member: Member) -> None:
        if member.is_measured:
            self._recent.append(member)

    def count_child(self, parent: Member) -> None:
        if parent.is_measured and parent.family.children == _BRED:
            self._bred.append(parent.rank.score)

    def take(self) -> Member | None:
        """Return the untried program whose score is farthest from those that were bred from."""
        bred = sorted(self._bred)

        def strangeness(member: Member) -> float:
            at = bisect(bred, member.rank.score)
            near = bred[max(at - 1, 0) : at + 1]
            return min((abs(member.rank.score - score) for score in near), default=0.0)

        untried = (member for member in self._recent if member.family.children < _BRED)
        founder = max(untried, key=strangeness, default=None)
        if founder:
            self._recent.remove(founder)
        return founder
