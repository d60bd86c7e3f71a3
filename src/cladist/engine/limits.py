"""What may start, and when a run is over."""

import time
from collections.abc import Collection, Container
from dataclasses import dataclass
from math import inf

from cladist.core.attempts import Capacity, Rejected
from cladist.core.experiment import Experiment, Phase, State, Stop
from cladist.core.policy import RunPolicy
from cladist.core.settings import Settings
from cladist.engine.budget import CallBudget
from cladist.store.attempts import Unfinished

MAX_REFUSED_REPLIES = 20
SLOW_CALL_S = 5.0
_WAIT_SHARE = 0.5
_MAX_FRUITLESS_MUTATIONS = 1000
_CALLS_PER_WAITING_JOB = 8
"""Many calls' replies come in bursts, which must not hold the next calls back."""

EXHAUSTED = Stop(
    State.COMPLETED,
    "exhausted",
    "The model-free search has nothing new to try. It changes numbers in any language, and "
    "expressions in Python. Add a model with --model.",
)
SPEND_CAP = Stop(
    State.PAUSED,
    "spend_cap",
    "What is left of the project's cap cannot pay for a reply. "
    "The server's operator can raise the cap.",
)


@dataclass(frozen=True, slots=True)
class Limits:
    settings: Settings
    policy: RunPolicy
    workers: int
    """How many evaluations the run's own workers make at once."""
    idle_s: float | None = None
    """The run pauses if no evaluation comes for this long."""
    has_caller: bool = False
    """The user's own loop brings programs."""

    @property
    def has_trials(self) -> bool:
        """Whether model-free candidates are counted apart from the programs."""
        return self.policy.counts_trials_apart and bool(self.settings.editors or self.has_caller)

    def capacity(
        self,
        experiment: Experiment,
        unfinished: Collection[Unfinished],
        budget: CallBudget,
        elapsed_s: float,
        delayed: int,
    ) -> Capacity:
        """Say what may start. ``delayed`` calls wait for the result of the one before."""
        settings, program_fits = self.settings, self.program_fits(experiment, unfinished)
        calling = sum(
            each.phase is Phase.GENERATING and each.plan.model is not None for each in unfinished
        )
        if settings.serial or not self.policy.keeps_a_backlog:
            call_room = mutation_room = len(unfinished) < settings.concurrency
        else:  # each worker has one job waiting, and a slow evaluator holds the models back
            backlog = 2 * max(self.workers, experiment.workers)
            burst = settings.concurrency // _CALLS_PER_WAITING_JOB
            call_room = len(unfinished) < settings.concurrency + max(backlog, burst)
            call_room &= calling + delayed < settings.concurrency
            mutation_room = len(unfinished) - calling < backlog
        editors = settings.editors
        call_fits = bool(editors) and not budget.obstacle(1 + bool(settings.rubrics))
        no_more_calls = bool(editors) and not call_fits and not calling
        return Capacity(
            can_call=call_fits and program_fits and call_room and not budget.is_short,
            can_mutate=settings.search.tune and mutation_room and (self.has_trials or program_fits),
            pending=[each.plan for each in unfinished],
            progress=1.0 if no_more_calls else self.progress(experiment, elapsed_s),
            calls_left=self._calls_left(experiment),
            models=editors,
            seconds_left=(settings.budget.max_duration or inf) - elapsed_s,
            has_room=mutation_room and (self.has_trials or program_fits),
        )

    def program_fits(self, experiment: Experiment, unfinished: Collection[Unfinished]) -> bool:
        most = self.settings.budget.max_programs
        return most is None or experiment.programs + sum(not it.trial for it in unfinished) < most

    def _calls_left(self, experiment: Experiment) -> float:
        budget, calls, cost_usd = self.settings.budget, experiment.calls, experiment.known_cost_usd
        left = inf if budget.max_calls is None else budget.max_calls - calls
        if budget.max_cost is not None and calls and cost_usd > 0:
            left = min(left, (budget.max_cost - cost_usd) * calls / cost_usd)
        return left

    def progress(self, experiment: Experiment, elapsed_s: float) -> float:
        used = experiment.used | {"max_duration": elapsed_s}
        limits = ((used[name], getattr(self.settings.budget, name)) for name in used)
        return float(min(1, max((part / limit for part, limit in limits if limit), default=0)))

    def reached(self, experiment: Experiment, elapsed_s: float) -> Stop | None:
        """Return a reason to stop that does not wait for the search to run dry."""
        budget, score = self.settings.budget, experiment.best_so_far
        if budget.target is not None and score is not None and score >= budget.target:
            return Stop(State.COMPLETED, "target")
        if budget.max_duration is not None and elapsed_s >= budget.max_duration:
            return Stop(State.COMPLETED, "max_duration")
        if not self.policy.finishes_work and experiment.programs >= (budget.max_programs or inf):
            return Stop(State.COMPLETED, "max_programs")
        return None

    def idle(self, experiment: Experiment, now: float) -> Stop | None:
        """Return a stop if the workers have gone."""
        active_at = max(experiment.resumed_at or 0, experiment.evaluated_at or 0)
        if self.idle_s is None or now - active_at < self.idle_s:
            return None
        message = f"No evaluation came for {self.idle_s:g} s. Start a worker, and resume."
        return Stop(State.PAUSED, "idle", message)

    def spent(self, experiment: Experiment, budget: CallBudget) -> Stop:
        """Say why nothing is under way and nothing can start."""
        max_programs = self.settings.budget.max_programs
        if max_programs is not None and experiment.programs >= max_programs:
            return Stop(State.COMPLETED, "max_programs")
        if self.settings.models and (reason := budget.obstacle(1 + bool(self.settings.rubrics))):
            if reason == SPEND_CAP.reason:
                return SPEND_CAP
            too_small = reason == "max_cost" and not experiment.calls
            return Stop(State.COMPLETED, reason, _NO_CALL_FITS if too_small else None)
        return EXHAUSTED


class CallDelays:
    """Lets a slow model's next call wait a little, so that its prompt has the last one's result."""

    def __init__(self) -> None:
        self._until: dict[int, float] = {}

    def keep(self, number: int, call_s: float) -> None:
        if call_s >= SLOW_CALL_S:
            self._until[number] = time.monotonic() + call_s * _WAIT_SHARE

    def taken(self, unfinished: Container[int]) -> int:
        now = time.monotonic()
        self._until = {n: end for n, end in self._until.items() if n in unfinished and end > now}
        return len(self._until)


class Streak:
    """Notices when nothing comes of the proposals any more."""

    def __init__(self) -> None:
        self._replies = 0
        self._mutations = 0

    def reset(self, *, by_model: bool) -> None:
        self._mutations = 0
        if by_model:
            self._replies = 0

    def refused(self, why: Rejected, replies: int) -> Stop | None:
        self._replies += replies
        self._mutations = 0 if replies else self._mutations + 1
        if self._mutations >= _MAX_FRUITLESS_MUTATIONS:
            return EXHAUSTED
        if self._replies < MAX_REFUSED_REPLIES:
            return None
        message = (
            f"{self._replies} replies in a row gave no new program. The last ({why.reason}): "
            f"{why.message}\n{_CURES.get(why.reason, _OTHER_CURE)}"
        )
        return Stop(State.PAUSED, "rejections", message)


_NO_CALL_FITS = "The model was never asked: one call could cost more than --max-cost. Raise it."
_OTHER_CURE = "Try a stronger model, or another prompt.edit_format."
_CURES = {
    "filtered": "The provider's safety filter blocks these prompts. Reword the problem.",
    "truncated": "If the model runs out of room, raise its limit of output tokens.",
    "duplicate": "The model has run out of ideas. Add a hint, or try another model.",
}
