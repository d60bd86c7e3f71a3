"""Choosing among models, operators and advice by the gains that they bring."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Generic, TypeVar

_Arm = TypeVar("_Arm", bound=Hashable)

_MEMORY = 0.98
"""Gains grow rarer as a run goes on, so old results must fade."""


@dataclass(slots=True)
class _Record:
    wins: float = 0.0
    tries: float = 0.0


class Bandit(Generic[_Arm]):
    """Thompson sampling, with a prior at the rate of all arms together."""

    def __init__(self) -> None:
        self._records: dict[_Arm, _Record] = {}
        self._all = _Record(0.5, 2.0)

    def choose(
        self, arms: Sequence[_Arm], rng: Random, costs: Mapping[_Arm, float] | None = None
    ) -> _Arm:
        if len(arms) == 1:
            return arms[0]
        return max(
            arms, key=lambda arm: rng.betavariate(*self._odds(arm)) / (costs or {}).get(arm, 1)
        )

    def rate(self, arm: _Arm) -> float:
        wins, losses = self._odds(arm)
        return wins / (wins + losses)

    def reward(self, arm: _Arm, reward: float, calls: int = 1) -> None:
        for record in (*self._records.values(), self._all):
            record.wins *= _MEMORY
            record.tries *= _MEMORY
        for record in (self._records.setdefault(arm, _Record()), self._all):
            record.wins += reward
            record.tries += max(calls, 1)

    def forget(self, arm: _Arm) -> None:
        self._records.pop(arm, None)

    def _odds(self, arm: _Arm) -> tuple[float, float]:
        record = self._records.get(arm) or _Record()
        usual = min(max(self._all.wins / self._all.tries, 0.02), 0.5)
        return 1 + record.wins, 1 / usual - 1 + record.tries - record.wins
