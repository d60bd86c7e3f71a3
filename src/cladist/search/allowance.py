"""How many tuning trials may run beside the model's calls."""

import math

from cladist.core.attempts import Outcome
from cladist.core.settings import Settings

_PER_CALL = 8.0
"""The n-th call earns this many trials over the root of n, so long runs stay the model's."""
_MOST_PER_CALL = 60.0
_MOST_SAVED = 150.0
_LAST_TRIALS = 100.0
_QUICK_S = 0.5
"""Slower evaluations than this get fewer trials, in proportion."""
_MEMORY = 0.9


class Allowance:
    """Each call earns trials: as many as fit in the wait for it, scaled by how tuning has paid."""

    def __init__(self, settings: Settings) -> None:
        self._overlap = settings.concurrency
        self._credit = 0.0
        self._calls = 0
        self._evaluation_s = 0.0
        self._gains = {"model": 0.0, "tuning": 0.0}
        self._last_trials = 0

    def left(self, finishing: bool) -> float:
        """Return how many trials may start."""
        return _LAST_TRIALS * self._speed() - self._last_trials if finishing else self._credit

    def earn(self, outcome: Outcome, gain: float, marked: bool) -> None:
        self._time(outcome)
        self._calls += 1
        self._last_trials = 0
        self._gains = {
            "model": _MEMORY * self._gains["model"] + gain,
            "tuning": _MEMORY * self._gains["tuning"],
        }
        trials = _PER_CALL * self._speed() * (2 * marked + 1 / math.sqrt(self._calls))
        if self._evaluation_s:
            trials += outcome.model_s / self._overlap / self._evaluation_s
        earned = min(trials * self._worth(), _MOST_PER_CALL)
        self._credit = min(self._credit + earned, _MOST_SAVED)

    def spend(self, outcome: Outcome, gain: float, finishing: bool) -> None:
        self._time(outcome)
        self._gains["tuning"] += gain
        self._credit = max(self._credit - 1, 0)
        self._last_trials += finishing

    def _worth(self) -> float:
        """Return 1/4 to 1, as tuning brought from none to half of the recent gains."""
        total = sum(self._gains.values())
        return min(0.25 + 1.5 * self._gains["tuning"] / total, 1) if total else 0.5

    def _speed(self) -> float:
        return _QUICK_S / max(self._evaluation_s, _QUICK_S)

    def _time(self, outcome: Outcome) -> None:
        if outcome.evaluation_s:
            before = self._evaluation_s or outcome.evaluation_s
            self._evaluation_s = _MEMORY * before + (1 - _MEMORY) * outcome.evaluation_s
