"""Tells the operator when a model is too slow for the idle limit of Google's client."""

import logging
from collections.abc import Sequence

from cladist.core.attempts import Outcome, Plan
from cladist.core.experiment import Experiment
from cladist.core.watcher import Watcher

CLIENT_IDLE_S = 120
ADVICE = (
    f"Google's client quits after {CLIENT_IDLE_S} s with no program to evaluate. For a slower "
    "model, raise that limit: run_controller_loop(experiment, idle_timeout_s=1800)"
)
_log = logging.getLogger(__name__)


class SlowModelWatcher(Watcher):
    """The client may have left before the slow reply comes, so the wait itself is watched."""

    def __init__(self, experiment: Experiment) -> None:
        self._is_due = not experiment.policy.remeasures
        self._seen: tuple[int, int] | None = None
        self._since_s = 0.0

    def update(
        self, experiment: Experiment, outcomes: Sequence[tuple[Plan, Outcome]], progress: float
    ) -> None:
        seen = experiment.calls, experiment.sequence
        if seen != self._seen or experiment.candidates > experiment.programs:
            self._seen, self._since_s = seen, experiment.elapsed_s
        elif self._is_due and experiment.elapsed_s - self._since_s >= CLIENT_IDLE_S:
            self._is_due = False
            _log.warning("%s is still waiting for its model. %s", experiment.nickname, ADVICE)
