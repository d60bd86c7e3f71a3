"""The search with models: they edit, plan and work as agents, and the tuner finishes their work."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from cladist.core.attempts import AGENT, Capacity, Outcome, Plan
from cladist.core.settings import Settings
from cladist.search.advice import Adviser
from cladist.search.bandit import Bandit
from cladist.search.ensemble import Ensemble
from cladist.search.members import Member
from cladist.search.mix import Mix
from cladist.search.parents import ParentChooser
from cladist.search.population import ASIDE, Beaten, Pick, Population
from cladist.search.returns import Returns, rise
from cladist.search.tuning import Tuner
from cladist.search.tuning_budget import TuningBudget

_PATIENCE = 10
_PRESSURE = 6.0
_MEMORY = 0.9
_REWARDS = {Beaten.NOTHING: 0.0, Beaten.PARENT: 0.4, Beaten.ALL: 1.0}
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
        self._parents = ParentChooser(settings, self.population, self._adviser)
        self._mix = Mix(settings)
        self._history: deque[int] = deque(maxlen=_HISTORY)
        self._best_of_attempt: dict[int, tuple[Beaten, Member]] = {}
        self._has_model_work = False

    def select(self, rng: Random, capacity: Capacity) -> Plan | None:
        if not self.population.members:
            return None
        if capacity.can_mutate and (trial := self._trial(rng, capacity)):
            return trial
        if not capacity.can_call:
            return None
        is_opening = self._parents.opening(capacity) is not None
        as_agent = self._mix.wants_agent(capacity, is_opening=is_opening)
        kinds = self._adviser.wanted(capacity.pending, for_agent=as_agent and not is_opening)
        if kinds and capacity.progress < 0.9 and self._ensemble.can_plan(capacity.models):
            return self._consultation(kinds)
        return self._agent(rng, capacity) if as_agent else self._edit(rng, capacity)

    def observe(self, plan: Plan, outcome: Outcome) -> None:
        if plan.model:
            self._ensemble.spend(plan.model, outcome)
        if plan.proposer == "plan":
            self._adviser.observe_call(outcome)
            if not outcome.rank:
                return
        population, tuned = self.population, plan.proposer == "tune"
        before, beaten = population.best_rank, Beaten.NOTHING
        if outcome.rank or outcome.error or plan.proposer != AGENT:  # else its programs came apart
            beaten = population.observe(plan, outcome)
        self._returns.add(before, population.best_rank, tuned=tuned)
        if tuned:
            self._tuner.observe(plan, outcome)
            self._tuning_budget.spend(outcome, finishing="last" in plan.detail)
            return
        child = population.members.get(outcome.number)
        if plan.model:
            self._mix.observe(plan, outcome, rise(before, population.best_rank))
            self._tuning_budget.earn(outcome, self._returns.tuning_share)
            self._learn(plan, plan.model, outcome, beaten)
        # A search for constructions scores by its luck and its start, which hide any tuning.
        if self._settings.tune and child and not outcome.traits.get("improves"):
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
        notes = self._adviser.notes(rng)
        pick, detail, idea = self._parents.for_edit(rng, capacity)
        inspirations = self.population.inspirations(pick, self._settings.inspirations, rng)
        if not detail and self._settings.bandit:
            detail["operator"] = self._operator(pick.parent, inspirations, rng)
        model = self._ensemble.coder(rng, capacity.pending, capacity.models)
        detail["line"] = pick.line
        parent = pick.parent.number
        return Plan("edit", parent, inspirations, pick.island, model, (*notes, *idea), detail)

    def _agent(self, rng: Random, capacity: Capacity) -> Plan:
        """An agent is shown no other program, since it can ask for them."""
        pick, detail, idea = self._parents.for_agent(capacity)
        notes = (*self._adviser.notes(rng), *self._adviser.scripts, *idea)
        model = self._ensemble.coder(rng, capacity.pending, among=capacity.tool_users)
        detail["line"] = pick.line
        return Plan(AGENT, pick.parent.number, (), pick.island, model, notes, detail)

    def _operator(self, parent: Member, inspirations: Sequence[int], rng: Random) -> str:
        if self._edit_format != "auto":
            arms: list[str] = [self._edit_format]
        else:
            arms = ["diff", "rewrite"] if parent.size <= _LONGEST_REWRITE else ["diff"]
        mate = self.population.members[inspirations[0]] if inspirations else None
        if mate and mate.family not in self.population.ancestry(parent):
            arms.append("crossover")
        return self._operators.choose(arms, rng)

    def _learn(self, plan: Plan, model: str, outcome: Outcome, beaten: Beaten) -> None:
        child = self.population.members.get(outcome.number)
        if not self._has_model_work:  # the run may have begun with no model
            self.population.forget_stall()
        self._has_model_work = True
        if outcome.rank or (outcome.error and not outcome.rejected):
            self._history.append(outcome.number)
        if (attempt := plan.made_in) is not None:  # an attempt is judged by its best, at its end
            so_far = self._best_of_attempt.get(attempt)
            if child and (so_far is None or child.rank > so_far[1].rank):
                self._best_of_attempt[attempt] = max(beaten, so_far[0] if so_far else beaten), child
            return
        self._parents.observe(plan, child)
        latest = child or self.population.parent_of(plan)
        beaten, latest = self._best_of_attempt.pop(outcome.number, (beaten, latest))
        self._adviser.observe_edit(plan, latest, _REWARDS[beaten], beaten is Beaten.ALL)
        self._ensemble.reward(
            model, _REWARDS[beaten], 1 if plan.proposer == AGENT else outcome.calls
        )
        if plan.proposer == AGENT:
            self._adviser.observe_agent(plan, outcome)
        if operator := plan.detail.get("operator"):
            self._operators.reward(operator, _REWARDS[beaten], outcome.calls)
