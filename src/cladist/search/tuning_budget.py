"""How many tuning trials may run beside the model's calls."""

import math

from cladist.core.attempts import Capacity, Outcome
from cladist.core.settings import Settings

_PER_CALL = 8.0
"""The n-th call earns this many trials over the root of n, so long runs stay the model's."""
_PER_MARKED_CALL = 16.0
_MOST_SAVED = 150.0
_MOST_IN_A_WAIT = 200
_SHORTEST_WAIT_S = 2.0
_LAST_TRIALS = 100.0
_QUICK_S = 0.25
"""Evaluations that are slower than this earn fewer trials, in proportion."""
_MEMORY = 0.8


class TuningBudget:
    """Each call earns a few trials. Those that fit in the wait for a slow model are free."""

    def __init__(self, settings: Settings) -> None:
        self._concurrency = settings.concurrency
        self._workers = settings.workers or 1
        self._credit = self._evaluation_s = self._model_s = 0.0
        self._calls = self._since_call = self._last_trials = 0

    def admits(self, capacity: Capacity) -> bool:
        trials = sum(plan.model is None for plan in capacity.pending)
        if capacity.progress >= 1:
            return self._last_trials + trials + 1 <= _LAST_TRIALS * self._speed()
        waiting = not capacity.can_call and trials < min(len(capacity.pending), self._workers)
        return trials + 1 <= self._credit or (waiting and self._has_idle_workers())

    def earn(self, outcome: Outcome, tuning_share: float) -> None:
        """A call earns a quarter if tuning brings none of the gains, and all from half of them."""
        self._evaluation_s = _averaged(self._evaluation_s, outcome.evaluation_s)
        self._model_s = _averaged(self._model_s, outcome.model_s)
        self._calls += 1
        self._since_call = self._last_trials = 0
        trials = _PER_CALL / math.sqrt(self._calls)
        trials += _PER_MARKED_CALL * bool(outcome.traits.get("marked"))
        earned = trials * self._speed() * min(0.25 + 1.5 * tuning_share, 1)
        self._credit = min(self._credit + earned, _MOST_SAVED)

    def spend(self, outcome: Outcome, *, finishing: bool) -> None:
        self._evaluation_s = _averaged(self._evaluation_s, outcome.evaluation_s)
        self._credit = max(self._credit - 1, 0)
        self._since_call += 1
        self._last_trials += finishing

    def _has_idle_workers(self) -> bool:
        """Is there time for a trial between two replies, beside the evaluation of each?"""
        worker_s = self._model_s * min(self._workers / self._concurrency, 1)
        roomy = worker_s >= max(2 * self._evaluation_s, _SHORTEST_WAIT_S)
        return roomy and self._since_call < _MOST_IN_A_WAIT

    def _speed(self) -> float:
        return _QUICK_S / max(self._evaluation_s, _QUICK_S)


def _averaged(average: float, latest: float) -> float:
    """A time of 0 was not measured."""
    return _MEMORY * average + (1 - _MEMORY) * latest if average and latest else average or latest
