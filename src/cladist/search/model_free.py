"""The search with no model: tuning in any language, and mutation and crossover in Python."""

from random import Random

from cladist.core.attempts import INITIAL, Opening, Outcome, Plan
from cladist.core.settings.search import SearchSettings
from cladist.search.population import Gain, Population
from cladist.search.returns import Returns
from cladist.search.tuning import Tuner

_PATIENCE = 60
_PRESSURE = 2.0
_MEMORY = 0.98
_TUNING_SHARES = (0.15, 0.7)
_CROSSOVER_SHARE = 0.1
_MOST_REPEATS = 200
"""After this many attempts in a row that gave no new program, there is none left to find."""


class ModelFree:
    def __init__(self, settings: SearchSettings) -> None:
        self.population = Population(settings, _PATIENCE, _PRESSURE)
        self._tuner = Tuner(self.population)
        self._returns = Returns(_MEMORY)
        self._repeats = 0

    def select(self, rng: Random, opening: Opening) -> Plan | None:
        if not (opening.can_mutate and self.population.members) or self._repeats >= _MOST_REPEATS:
            return None
        pick = self.population.pick(rng)
        least, most = _TUNING_SHARES
        share = least + (most - least) * self._returns.tuning_share
        if self._tuner.sessions and (not pick.parent.python or rng.random() < share):
            return self._tuner.trial(rng)
        if not pick.parent.python:
            pick = pick._replace(parent=self.population.members.get(0, pick.parent))
        if not pick.parent.python:
            return None
        donors = self.population.inspirations(pick, int(rng.random() < _CROSSOVER_SHARE), rng)
        proposer = "crossover" if donors else "mutate"
        return Plan(proposer, pick.parent.number, donors, pick.island, detail={"line": pick.line})

    def observe(self, plan: Plan, outcome: Outcome) -> None:
        population, tuned = self.population, plan.proposer == "tune"
        before = population.best_rank
        gain = population.observe(plan, outcome)
        self._returns.add(before, population.best_rank, tuned=tuned)
        self._repeats = self._repeats + 1 if outcome.rejected else 0
        if tuned:
            self._tuner.observe(plan, outcome)
        is_new = gain is Gain.ALL or plan.proposer == INITIAL
        if population.members and (is_new or not self._tuner.sessions):
            self._tuner.offer(population.lead())
