"""How many tuning trials may run beside the model's calls."""

import math

from cladist.core.attempts import Outcome

_PER_CALL = 8.0
"""The n-th call earns this many trials over the root of n, so long runs stay the model's."""
_PER_MARKED_CALL = 16.0
_MOST_PER_CALL = 60.0
_MOST_SAVED = 150.0
_LAST_TRIALS = 100.0
_QUICK_S = 0.5
"""Evaluations that are slower than this get fewer trials, in proportion."""
_MEMORY = 0.8


class Allowance:
    """Each call earns a few trials, and as many more as fit in the wait for its reply."""

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._credit = self._evaluation_s = 0.0
        self._calls = self._last_trials = 0

    def left(self, *, finishing: bool) -> float:
        return _LAST_TRIALS * self._speed() - self._last_trials if finishing else self._credit

    def earn(self, outcome: Outcome, tuning_share: float) -> None:
        """A call earns a quarter if tuning brings none of the gains, and all from half of them."""
        self._time(outcome)
        self._calls += 1
        self._last_trials = 0
        trials = _PER_CALL / math.sqrt(self._calls)
        trials = self._speed() * (trials + _PER_MARKED_CALL * bool(outcome.traits.get("marked")))
        if self._evaluation_s:
            trials += outcome.model_s / self._concurrency / self._evaluation_s
        earned = min(trials, _MOST_PER_CALL) * min(0.25 + 1.5 * tuning_share, 1)
        self._credit = min(self._credit + earned, _MOST_SAVED)

    def spend(self, outcome: Outcome, *, finishing: bool) -> None:
        self._time(outcome)
        self._credit = max(self._credit - 1, 0)
        self._last_trials += finishing

    def _speed(self) -> float:
        return _QUICK_S / max(self._evaluation_s, _QUICK_S)

    def _time(self, outcome: Outcome) -> None:
        if outcome.evaluation_s:
            before = self._evaluation_s or outcome.evaluation_s
            self._evaluation_s = _MEMORY * before + (1 - _MEMORY) * outcome.evaluation_s
