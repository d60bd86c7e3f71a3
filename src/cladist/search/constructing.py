"""Beside any search for programs: runs them again on the best objects, and polishes those."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random

from cladist.core.attempts import AGENT, INITIAL, Capacity, Outcome, Plan
from cladist.core.constructions import POLISH, RERUN, Size, key_of
from cladist.core.protocols import Strategy
from cladist.core.settings import Settings

_HOME = key_of({})
_PAYS = 1e-9
"""The least relative gain that counts."""
_TRIES = 2
"""How many reruns at a size a gain there earns."""
_RERUNS_PER_CALL = 4
_LAST_RUNS = 20
"""With the calls spent and no time limit, each size gets no more reruns and polishes."""
_QUICK_S = 2.0
_MEMORY = 0.8
_BREEDING_SHARE = 0.5

_POLISH_PAYS = 1e-5
_POLISH_GAP = 8
"""Other outcomes between two polishes of a size. Longer and fruitless ones double that."""
_POLISH_STEPS = (10_000, 180_000)
_LONGEST_POLISH_S = 12.0
_HEATS = (0.3, 0.01, 0.2, 0.0)


@dataclass(slots=True)
class _Solver:
    """A program that takes objects to build on."""

    tries: dict[str, int] = field(default_factory=dict)
    """The reruns that it has earned, by size."""
    promise: float = 0.0
    """A fading count of its gains."""
    runs: int = 0


@dataclass(slots=True)
class _Column:
    """The search at one size."""

    size: Size
    finder: int | None = None
    reals: int = 0
    is_solved: bool = False
    """A search has found its best object, which annealing is then unlikely to better."""
    dry_runs: int = 0
    polishes: int = 0
    dry_polishes: int = 0
    polish_due: int = _POLISH_GAP


class ConstructionStrategy:
    """``sizes`` are in order. Programs are ranked at the task's own, which is the empty one."""

    def __init__(
        self, inner: Strategy, settings: Settings, sizes: Sequence[Size], *, is_guided: bool
    ) -> None:
        self._inner = inner
        self._tunes = settings.search.tune and settings.search.strategy == "evolve"
        self._workers = settings.workers or 1
        self._is_serial = settings.serial
        self._has_deadline = settings.budget.max_duration is not None
        self._has_models = is_guided
        self._columns = {key_of(size): _Column(size) for size in sizes}
        self._solvers: dict[int, _Solver] = {}
        self._owed: deque[tuple[int, str]] = deque()
        """Programs that have yet to run at the sweep's other sizes."""
        self._top: float | None = None
        self._outcomes = self._since_call = 0

    def select(self, rng: Random, capacity: Capacity) -> Plan | None:
        ours = [plan for plan in capacity.pending if plan.proposer in (RERUN, POLISH)]
        busy = {(plan.parent, key_of(plan.detail["size"])) for plan in ours}
        is_turn = self._since_call + len(ours) < _RERUNS_PER_CALL * len(self._columns)
        has_room = capacity.has_room and len(ours) < self._workers
        if has_room and (is_turn or not capacity.can_call):
            owed = next((each for each in self._owed if each not in busy), None)
            if owed:
                return self._rerun(*owed)
            if plan := self._paying(rng, capacity, ours):
                return plan
        may_propose = capacity.can_call or capacity.can_mutate
        if may_propose and (plan := self._inner.select(rng, capacity)):
            return self._bred_from_solver(plan, rng)
        if not (has_room and self._may_run(capacity)):
            return None
        # The workers would stand idle, while a model thinks or because the search is over.
        is_waiting = any(plan.model for plan in capacity.pending)
        spare = len(ours) < max(self._workers - 1, 1) or len(self._columns) > 1
        idle = self._long_shot(rng) if is_waiting and spare and self._workers > 1 else None
        return idle or self._polish(
            ours, capacity, at_once=is_waiting or len(capacity.pending) == len(ours)
        )

    def _may_run(self, capacity: Capacity) -> bool:
        is_over = self._has_models and capacity.progress >= 1 and not self._has_deadline
        return self._tunes and not (is_over and self._since_call >= _LAST_RUNS * len(self._columns))

    def _paying(self, rng: Random, capacity: Capacity, ours: Sequence[Plan]) -> Plan | None:
        if not self._may_run(capacity):
            return None
        taken = [key_of(plan.detail["size"]) for plan in ours]
        earned = [
            (number, key)
            for number, solver in self._solvers.items()
            for key, tries in solver.tries.items()
            if tries > 0 and key not in taken
        ]
        if not earned or (not self._has_models and rng.random() < 0.5):
            return self._polish(ours, capacity, at_once=False)
        weights = [self._weight(number, key) for number, key in earned]
        return self._rerun(*rng.choices(earned, weights)[0])

    def _long_shot(self, rng: Random) -> Plan | None:
        """A search with fresh seeds may still be lucky, and costs nothing while a model thinks."""
        pairs = [(number, key) for number in list(self._solvers)[-30:] for key in self._columns]
        if not pairs or self._since_call >= _LAST_RUNS * len(self._columns):
            return None
        return self._rerun(*rng.choices(pairs, [self._weight(*pair) for pair in pairs])[0])

    def _weight(self, number: int, key: str) -> float:
        solver = self._solvers[number]
        hope = solver.promise + 0.5 / (1 + solver.runs)
        return hope**2 / (1 + self._columns[key].dry_runs)

    def _rerun(self, number: int, key: str) -> Plan:
        return Plan(RERUN, number, detail={"size": self._columns[key].size})

    def _polish(self, ours: Sequence[Plan], capacity: Capacity, *, at_once: bool) -> Plan | None:
        taken = {key_of(plan.detail["size"]) for plan in ours if plan.proposer == POLISH}
        ready = [
            column
            for key, column in self._columns.items()
            if column.reals and key not in taken
            if column.polish_due <= self._outcomes or (at_once and not column.dry_polishes)
        ]
        if not ready or (taken and not at_once):
            return None
        column = min(ready, key=lambda each: each.polish_due)
        steps = min(_POLISH_STEPS[0] * 3 ** min(column.polishes, 10), _POLISH_STEPS[1])
        heat = _HEATS[column.dry_polishes % len(_HEATS)]
        if column.is_solved:
            steps, heat = _POLISH_STEPS[0], 0.0
        most_s = min(max(capacity.seconds_left, 0.1), _LONGEST_POLISH_S)
        polish = {"steps": steps, "heat": heat, "most_s": most_s, "repeatable": self._is_serial}
        return Plan(POLISH, column.finder, detail={"size": column.size, "polish": polish})

    def _bred_from_solver(self, plan: Plan, rng: Random) -> Plan:
        """Programs are ranked at one size, which says little once that one is solved."""
        is_plain = plan.proposer in ("edit", AGENT) and not plan.detail.keys() - {
            "line",
            "operator",
        }
        if len(self._columns) == 1 or not (is_plain and self._solvers):
            return plan
        best = max(self._solvers, key=lambda number: self._solvers[number].promise)
        is_mending = plan.detail.get("operator") in ("repair", "crossover")
        if is_mending or self._solvers[best].promise < 1 or rng.random() > _BREEDING_SHARE:
            return plan
        return replace(plan, parent=best)

    def observe(self, plan: Plan, outcome: Outcome) -> None:
        gain = outcome.traits.get("gain", 0.0)
        is_ours = plan.proposer in (RERUN, POLISH)
        key = key_of(plan.detail["size"] if is_ours else {})
        column = self._columns.get(key) or _Column({})
        if gain > 0 or (column.finder is None and "reals" in outcome.traits):
            column.finder, column.reals = outcome.number, int(outcome.traits.get("reals", 0))
        self._outcomes += 1
        if plan.proposer == POLISH:
            column.polishes += 1
            column.dry_polishes = 0 if gain > _POLISH_PAYS else column.dry_polishes + 1
            doublings = min(column.polishes, 3) + min(column.dry_polishes, 20)
            gap = _POLISH_GAP * len(self._columns) * 2**doublings
            column.polish_due = self._outcomes + gap
        elif gain > _POLISH_PAYS:
            column.is_solved = self._has_models and bool(outcome.traits.get("improves"))
            column.dry_polishes *= column.is_solved
        if is_ours:
            self._since_call += 1
        else:
            self._inner.observe(plan, outcome)
            self._since_call *= plan.model is None
            self._meet(plan, outcome, gain)
        if plan.proposer == RERUN:
            self._learn(plan.parent or 0, key, gain)

    def _meet(self, plan: Plan, outcome: Outcome, gain: float) -> None:
        """Say what a new program has earned."""
        number, rank, others = (
            outcome.number,
            outcome.rank,
            [it for it in self._columns if it != _HOME],
        )
        score = rank.score if rank and rank.correct else None
        leads = score is not None and (self._top is None or score > self._top)
        self._top = score if leads else self._top
        if leads and plan.proposer == INITIAL and number:  # it has brought its objects along
            self._columns[_HOME].finder = number
        is_written = plan.proposer == INITIAL or plan.model is not None
        is_solver = bool(outcome.traits.get("improves"))
        if is_solver and (gain > _PAYS or (is_written and score is not None)):
            tries = dict.fromkeys(self._columns, 1) if gain > _PAYS else {}
            tries |= {_HOME: _TRIES} if gain > _PAYS else {}
            if others and not tries:  # its own size may be solved, and the others not
                tries = {others[(number + step) % len(others)]: 1 for step in (0, len(others) // 2)}
            self._solvers[number] = _Solver(tries, promise=float(gain > _PAYS))
        has_run = bool(outcome.traits) and not outcome.rejected
        is_quick = is_written and has_run and not is_solver and outcome.evaluation_s < _QUICK_S
        if not is_written and leads:  # a tuned leader is soon overtaken
            self._owed = deque(each for each in self._owed if each[0] == 0 or self._has_models)
        if number == 0 or is_quick or (leads and (is_written or not self._has_models)):
            self._owed += [(number, key) for key in others]

    def _learn(self, number: int, key: str, gain: float) -> None:
        if (number, key) in self._owed:
            self._owed.remove((number, key))
        column, pays = self._columns.get(key), gain > _PAYS
        if column:
            column.dry_runs = 0 if pays else column.dry_runs + 1
        if not (column and (solver := self._solvers.get(number))):
            return
        solver.runs += 1
        solver.promise = _MEMORY * solver.promise + pays
        solver.tries[key] = _TRIES if pays else max(solver.tries.get(key, 0) - 1, 0)
        for other in self._columns if pays else ():
            solver.tries.setdefault(other, 1)
        if pays:  # the new object may help its neighbours
            keys = list(self._columns)
            place = keys.index(key)
            for near in keys[max(place - 1, 0) : place + 2]:
                solver.tries[near] = max(solver.tries[near], 1)
