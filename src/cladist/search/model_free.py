"""The search with no model: tuning in any language, and mutation and crossover in Python."""

from random import Random

from cladist.core.attempts import INITIAL, Capacity, Outcome, Plan
from cladist.core.settings.search import SearchSettings
from cladist.search.members import Family, Member, distance
from cladist.search.population import ASIDE, Beaten, Pick, Population
from cladist.search.returns import Returns
from cladist.search.tuning import Tuner, TuningSession

_PATIENCE = 40
_PRESSURE = 4.0
_MEMORY = 0.98
_TUNING_SHARES = (0.15, 0.6)
_CROSSOVER_SHARE = 0.1
_SCOUT_SHARE = 0.75
"""The n-th scout gets this share of the attempts over n."""
_SCOUT_STEP = 0.5
_SCOUT_NEGLIGIBLE = 0.02
_WORTH_GROWING = 0.02
"""The share of the gain so far that a longer program must add, to be built on."""
_MOST_REPEATS = 200
"""After this many attempts in a row that gave no new program, there is none left to find."""


class ModelFree:
    def __init__(self, settings: SearchSettings) -> None:
        self.population = Population(settings, _PATIENCE, _PRESSURE)
        self._tuner = Tuner(self.population)
        self._returns = Returns(_MEMORY)
        self._leaner: dict[Family, Member] = {}
        self._scout: TuningSession | None = None
        self._repeats = self._scouts = 0

    def select(self, rng: Random, capacity: Capacity) -> Plan | None:
        if not (capacity.can_mutate and self.population.members) or self._repeats >= _MOST_REPEATS:
            return None
        if self._scout and rng.random() < _SCOUT_SHARE / self._scouts:
            return self._scout.trial(rng, may_batch=True)
        pick = self._lean(self.population.pick(rng))
        least, most = _TUNING_SHARES
        share = least + (most - least) * self._returns.tuning_share
        if self._tuner.sessions and (not pick.parent.python or rng.random() < share):
            return self._tuner.trial(rng, may_batch=True)
        if not pick.parent.python:
            pick = pick._replace(parent=self.population.first)
        if not pick.parent.python:
            return None
        donors = self.population.inspirations(pick, int(rng.random() < _CROSSOVER_SHARE), rng)
        proposer = "crossover" if donors else "mutate"
        return Plan(proposer, pick.parent.number, donors, pick.island, detail={"line": pick.line})

    def observe(self, plan: Plan, outcome: Outcome) -> None:
        population, tuned = self.population, plan.proposer == "tune"
        before = population.best_rank
        gain = population.observe(plan, outcome)
        if not population.members:
            return
        self._returns.add(before, population.best_rank, tuned=tuned)
        self._repeats = self._repeats + 1 if outcome.rejected else 0
        if tuned:
            self._tuner.observe(plan, outcome)
        elif gain and plan.parent is not None:
            self._check_growth(population.parent_of(plan), population.members[outcome.number])
        if gain is Beaten.ALL or plan.proposer == INITIAL or not self._tuner.sessions:
            self._tuner.offer(self._lean(population.lead()))
        self._guide_scout(plan, outcome)

    def _lean(self, pick: Pick) -> Pick:
        return pick._replace(parent=self._leaner.get(pick.parent.family, pick.parent))

    def _check_growth(self, parent: Member, child: Member) -> None:
        """Random terms pile up for gains of next to nothing, until no change can find its mark."""
        so_far = (
            parent.rank.score - self.population.first.rank.score
            if self.population.first.rank.correct
            else 0
        )
        if child.size > parent.size and distance(parent.rank, child.rank) < _WORTH_GROWING * so_far:
            self._leaner[child.family] = parent

    def _guide_scout(self, plan: Plan, outcome: Outcome) -> None:
        """Tune the first program from scratch, again and again: each try may find another hill."""
        first, scout = self.population.first, self._scout
        if scout and plan.proposer == "tune" and scout.owns(plan):
            scout.learn(plan, outcome, self.population.members)
            scout = None if scout.is_over(scout.best.rank) else scout
        if scout is None and first.floats:
            self._scouts += 1
            start = Pick(first, 0, ASIDE)
            self._scout = TuningSession(-self._scouts, start, _SCOUT_STEP, _SCOUT_NEGLIGIBLE)
