"""The search with models: they edit and plan, and the tuner finishes their work."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from cladist.core.attempts import Capacity, Outcome, Plan
from cladist.core.settings import Settings
from cladist.search.advice import Adviser
from cladist.search.bandit import Bandit
from cladist.search.ensemble import Ensemble
from cladist.search.members import Member
from cladist.search.population import ASIDE, Beaten, Pick, Population
from cladist.search.returns import Returns
from cladist.search.tuning import Tuner
from cladist.search.tuning_budget import TuningBudget

_PATIENCE = 10
_PRESSURE = 6.0
_MEMORY = 0.9
_REWARDS = {Beaten.NOTHING: 0.0, Beaten.PARENT: 0.4, Beaten.ALL: 1.0}
_OPENING_SHARE = 0.25
_NEAR_MISS = 0.5
_LONGEST_REWRITE = 1500
_HISTORY = 8


class EvolutionStrategy:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings.search
        self._edit_format = settings.prompt.edit_format
        self.population = Population(settings.search, _PATIENCE, _PRESSURE)
        self._ensemble = Ensemble(settings)
        self._adviser = Adviser(settings.search)
        self._operators: Bandit[str] = Bandit()
        self._tuner = Tuner(self.population)
        self._returns = Returns(_MEMORY)
        self._tuning_budget = TuningBudget(settings)
        self._near_misses: deque[Pick] = deque(maxlen=2)
        self._history: deque[int] = deque(maxlen=_HISTORY)
        self._edits = 0
        budget = settings.budget.max_calls or settings.budget.max_programs or math.inf
        self._openings = min(settings.search.openings, _OPENING_SHARE * budget)

    def select(self, rng: Random, capacity: Capacity) -> Plan | None:
        if not self.population.members:
            return None
        if capacity.can_mutate and (trial := self._trial(rng, capacity)):
            return trial
        if not capacity.can_call:
            return None
        if capacity.progress < 0.9 and (kinds := self._adviser.wanted(capacity.pending)):
            return self._consultation(kinds)
        return self._edit(rng, capacity)

    def observe(self, plan: Plan, outcome: Outcome) -> None:
        if plan.model:
            self._ensemble.spend(plan.model, outcome)
        if plan.proposer == "plan":
            self._adviser.observe_call(outcome)
            if outcome.notes:
                return
        population, tuned = self.population, plan.proposer == "tune"
        before = population.best_rank
        gain = population.observe(plan, outcome)
        self._returns.add(before, population.best_rank, tuned=tuned)
        if tuned:
            self._tuner.observe(plan, outcome)
            self._tuning_budget.spend(outcome, finishing="last" in plan.detail)
            return
        if plan.model:
            self._tuning_budget.earn(outcome, self._returns.tuning_share)
            self._learn(plan, plan.model, outcome, gain)
        if self._settings.tune and (child := population.members.get(outcome.number)):
            self._tuner.offer(Pick(child, plan.island, plan.detail.get("line", ASIDE)))

    def _trial(self, rng: Random, capacity: Capacity) -> Plan | None:
        if not (self._tuner.sessions and self._tuning_budget.admits(capacity)):
            return None
        trial = self._tuner.trial(rng)
        return (
            trial
            if capacity.progress < 1
            else replace(trial, detail={**trial.detail, "last": True})
        )

    def _consultation(self, kinds: list[str]) -> Plan:
        lead, record = self.population.lead(), self._adviser.record()
        return Plan(
            "plan",
            lead.parent.number,
            tuple(self._history),
            lead.island,
            self._ensemble.planner(),
            tuple(record),
            {"kinds": kinds, "results": list(record.values()), "line": lead.line},
        )

    def _edit(self, rng: Random, capacity: Capacity) -> Plan:
        """Give the model one task: a repair, an opening, an idea, or else an operator."""
        population, pending, notes = self.population, capacity.pending, self._adviser.notes(rng)
        started = self._edits + sum(plan.proposer == "edit" for plan in pending)
        detail: dict[str, object] = {}
        if miss := self._near_miss(pending):
            pick, detail = miss, {"operator": "repair"}
        elif started < self._openings and capacity.progress < _OPENING_SHARE:
            pick, detail = population.lead(), {"opening": started}
        elif idea := self._adviser.next_idea(pending):
            pick = Pick(idea.parent or population.best, population.lead().island, ASIDE)
            notes, detail = (*notes, idea.key), {"again": idea.is_built}
        else:
            pick = population.pick(rng)
        inspirations = population.inspirations(pick, self._settings.inspirations, rng)
        if not detail and self._settings.bandit:
            detail["operator"] = self._operator(pick.parent, inspirations, rng)
        model = self._ensemble.coder(rng, pending)
        detail["line"] = pick.line
        return Plan("edit", pick.parent.number, inspirations, pick.island, model, notes, detail)

    def _near_miss(self, pending: Sequence[Plan]) -> Pick | None:
        for miss in reversed(self._near_misses):
            if not miss.parent.family.children and all(
                plan.parent != miss.parent.number for plan in pending
            ):
                return miss
        return None

    def _operator(self, parent: Member, inspirations: Sequence[int], rng: Random) -> str:
        if self._edit_format != "auto":
            arms: list[str] = [self._edit_format]
        else:
            arms = ["diff", "rewrite"] if parent.size <= _LONGEST_REWRITE else ["diff"]
        mate = self.population.members[inspirations[0]] if inspirations else None
        if mate and mate.family not in self.population.ancestry(parent):
            arms.append("crossover")
        return self._operators.choose(arms, rng)

    def _learn(self, plan: Plan, model: str, outcome: Outcome, gain: Beaten) -> None:
        child = self.population.members.get(outcome.number)
        parent, operator = self.population.parent_of(plan), plan.detail.get("operator")
        if not self._edits:  # the run may have begun with no model
            self.population.forget_stall()
        self._edits += 1
        self._adviser.observe_edit(plan, child or parent, _REWARDS[gain], gain is Beaten.ALL)
        self._ensemble.reward(model, _REWARDS[gain], outcome.calls)
        if operator:
            self._operators.reward(operator, _REWARDS[gain], outcome.calls)
        if not outcome.rejected:
            self._history.append(outcome.number)
        near = child and not child.rank.correct and child.rank.score >= _NEAR_MISS
        if child and near and self._settings.repair and operator != "repair":
            self._near_misses.append(Pick(child, plan.island, plan.detail.get("line", ASIDE)))
