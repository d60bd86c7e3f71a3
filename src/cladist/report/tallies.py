"""Spend and success by model and by operator, and failures by cause."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

from cladist.core.attempts import INITIAL, Plan
from cladist.core.constructions import label_of
from cladist.core.experiment import Phase
from cladist.core.scoring import Rank
from cladist.report.progress import cause_of
from cladist.store.experiment_store import ExperimentStore
from cladist.store.survey import Bill, Sketch, Survey

_BATCH = 100
_MOST_CAUSES = 100


@dataclass(slots=True)
class Tally:
    attempts: int = 0
    correct: int = 0
    beat_parent: int = 0
    led: int = 0
    calls: int = 0
    tokens: int = 0
    cost_usd: float | None = 0.0

    def charge(self, calls: int, tokens: int, cost_usd: float | None) -> None:
        self.calls += calls
        self.tokens += tokens
        if self.cost_usd is not None:
            self.cost_usd = None if cost_usd is None else self.cost_usd + cost_usd


@dataclass(slots=True)
class Cause:
    id: int
    where: str
    """The gate that was failed, or the reason for a rejection."""
    trial: bool
    pattern: str
    """What its errors have in common. It is empty where they are not told apart."""
    tally: Tally
    latest: Sketch


def operator_of(plan: Plan) -> str:
    """Name the way in which a program was made."""
    if plan.proposer != "edit":
        return plan.proposer
    way = plan.detail.get("operator") or ("opening" if "opening" in plan.detail else None)
    return f"edit: {way}" if way else "edit"


def short_of(sketch: Sketch) -> str:
    """Say why a program's score is no match for the best one's, if it is not."""
    if size := sketch.plan.detail.get("size"):
        return f"at {label_of(size)}"
    return "stopped early" if sketch.stages_left and not sketch.gate else ""


def is_idle(sketch: Sketch) -> bool:
    """A trial that was rejected cost nothing, and no total counts it."""
    return sketch.trial and sketch.phase is Phase.REJECTED


class Tallies:
    """Follows an experiment's outcomes, and reads each of them once."""

    def __init__(self, records: ExperimentStore) -> None:
        self.seen = 0
        self.models: defaultdict[str, Tally] = defaultdict(Tally)
        self.operators: defaultdict[str, Tally] = defaultdict(Tally)
        self.purposes: defaultdict[str, Tally] = defaultdict(Tally)
        self._survey = Survey(records)
        self._causes: dict[tuple[str, bool, str], Cause] = {}
        self._ranks: dict[int | None, Rank] = {}

    @property
    def causes(self) -> list[Cause]:
        """The commonest first, and those of tuning trials last."""
        return sorted(self._causes.values(), key=lambda it: (it.trial, -it.tally.attempts))

    def advance(self, sequence: int) -> None:
        """Read one batch on the way to that many outcomes."""
        last = min(self.seen + _BATCH, sequence)
        if last > self.seen:
            sketches, bills = self._survey.finished(self.seen, last)
            for sketch in sketches:
                self._add(sketch, self._count_failure(sketch))
            for bill in bills:
                self._pay(bill)
            self.seen = last

    def reach(self, sequence: int) -> Self:
        while self.seen < sequence:
            self.advance(sequence)
        return self

    def _add(self, sketch: Sketch, cause: Cause | None) -> None:
        plan, outcome = sketch.plan, sketch.outcome
        if outcome.rank:
            self._ranks[sketch.number] = outcome.rank
        if plan.proposer == INITIAL or is_idle(sketch):
            return
        operator = self.operators[operator_of(plan) + " (tuning trials)" * sketch.trial]
        operator.charge(outcome.calls, outcome.tokens, outcome.cost_usd)
        # A plan gives ideas, and an agent's programs are counted one by one.
        if plan.proposer == "plan" or sketch.phase is Phase.ADVISED:
            return
        parent = self._ranks.get(plan.parent)
        for tally in [operator, self.models[plan.model]] if plan.model else [operator]:
            tally.attempts += 1
            if outcome.rank and outcome.rank.correct:
                tally.correct += 1
                tally.beat_parent += parent is None or outcome.rank > parent
                tally.led += sketch.led

    def _pay(self, bill: Bill) -> None:
        for tally in (self.models[bill.model], self.purposes[bill.purpose]):
            tally.charge(1, bill.tokens, bill.cost_usd)

    def _count_failure(self, sketch: Sketch) -> Cause | None:
        outcome = sketch.outcome
        where = sketch.gate or outcome.rejected
        if where is None or is_idle(sketch):
            return None
        told_apart = sketch.gate and outcome.error
        key = (where, sketch.trial, cause_of(outcome.error or "") if told_apart else "")
        if key not in self._causes:
            if len(self._causes) >= _MOST_CAUSES:
                key = (where, sketch.trial, "")
            self._causes.setdefault(key, Cause(len(self._causes), *key, Tally(), sketch))
        cause = self._causes[key]
        cause.latest = sketch
        cause.tally.attempts += 1
        cause.tally.charge(outcome.calls, outcome.tokens, outcome.cost_usd)
        return cause
