"""What a run does, wherever its jobs are evaluated."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class RunPolicy:
    name: str
    remeasures: bool
    """Its workers take every kind of job, so leaders are reviewed and the winner is confirmed."""
    counts_trials_apart: bool
    """Beside a model, tuning trials use up no programs."""
    finishes_work: bool
    """A stop waits for the evaluations under way."""
    keeps_a_backlog: bool
    """Jobs wait beside the calls in flight. Otherwise ``concurrency`` bounds both together."""
    counts_whole_life: bool
    """``max_duration`` counts every run, and not only the time since the last resume."""


FULL = RunPolicy("full", True, True, True, True, True)
"""A run that Cladist's own command or Python interface starts, here or through a server."""

API = RunPolicy("api", False, False, False, False, False)
"""An experiment that another client creates, which expects the AlphaEvolve API's rules."""

POLICIES = {policy.name: policy for policy in (FULL, API)}
