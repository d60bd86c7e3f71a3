"""Which pays better: tuning numbers, or changing code."""

from cladist.core.scoring import Rank
from cladist.search.members import distance

_LARGEST = 1e300


def rise(before: Rank, after: Rank) -> float:
    """A step from partly correct to correct has no size in points."""
    return min(distance(before, after), _LARGEST) if before[:2] == after[:2] else 0.0


class Returns:
    """The recent rises of the best score, by where they came from."""

    def __init__(self, memory: float) -> None:
        """``memory`` is the weight that past rises keep after each further change of code."""
        self._memory = memory
        self._tuning = self._changing = 0.0

    @property
    def tuning_share(self) -> float:
        total = self._tuning + self._changing
        return self._tuning / total if total else 0.5

    def add(self, before: Rank, after: Rank, *, tuned: bool) -> None:
        if tuned:
            self._tuning += rise(before, after)
        else:
            self._tuning *= self._memory
            self._changing = self._changing * self._memory + rise(before, after)
