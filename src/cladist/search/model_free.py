"""The search with no model: tuning in any language, and mutation and crossover in Python."""

from random import Random

from cladist.core.attempts import INITIAL, Opening, Outcome, Plan
from cladist.core.settings.search import SearchSettings
from cladist.search.population import Gain, Population
from cladist.search.tuning import Tuner

_PATIENCE = 60
_TUNING_SHARE = 0.5
_CROSSOVER_SHARE = 0.1
_MOST_REPEATS = 200
"""After this many attempts in a row that gave no new program, there is none left to find."""


class ModelFree:
    def __init__(self, settings: SearchSettings) -> None:
        self.population = Population(settings, _PATIENCE)
        self._tuner = Tuner()
        self._tunes = settings.tune
        self._repeats = 0

    def select(self, rng: Random, opening: Opening) -> Plan | None:
        if not (opening.can_mutate and self.population.members) or self._repeats >= _MOST_REPEATS:
            return None
        pick = self.population.pick(rng)
        if self._tuner.sessions and (not pick.parent.python or rng.random() < _TUNING_SHARE):
            return self._tuner.trial(rng)
        if not pick.parent.python:
            pick = pick._replace(parent=self.population.members[min(self.population.members)])
        if not pick.parent.python:
            return None
        donors = self.population.inspirations(pick, int(rng.random() < _CROSSOVER_SHARE), rng)
        proposer = "crossover" if donors else "mutate"
        return Plan(proposer, pick.parent.number, donors, pick.island, detail={"line": pick.line})

    def observe(self, plan: Plan, outcome: Outcome) -> None:
        population = self.population
        gain = population.observe(plan, outcome)
        self._repeats = self._repeats + 1 if outcome.rejected else 0
        if not (self._tunes and population.members):
            return
        if plan.proposer == "tune":
            base = population.members[plan.detail["base"]]
            result = population.members.get(outcome.number)
            self._tuner.observe(plan, base, result, population.best.rank)
        if gain is Gain.ALL or plan.proposer == INITIAL or not self._tuner.sessions:
            self._tuner.offer(population.lead())
