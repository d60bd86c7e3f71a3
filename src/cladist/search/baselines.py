"""Simple searches to compare with. They use the same prompts, and no other technique."""

from random import Random

from cladist.core.attempts import AGENT, INITIAL, Capacity, Outcome, Plan
from cladist.core.settings import Settings
from cladist.search.ensemble import Ensemble
from cladist.search.members import UNRANKED
from cladist.search.mix import always_uses_agents


class Baseline:
    """``greedy`` builds on the best, ``best-of-n`` on the first, ``random`` on any that works."""

    def __init__(self, settings: Settings) -> None:
        self._kind = settings.search.strategy
        self._as_agents = always_uses_agents(settings)
        self._inspirations = settings.search.inspirations
        self._ensemble = Ensemble(settings)
        self._has_editors = bool(settings.editors)
        self._best = (UNRANKED, 0)
        self._working: list[int] = []
        self._started = self._python = False

    def select(self, rng: Random, capacity: Capacity) -> Plan | None:
        if not self._started:
            return None
        parent, others = self._best[1] if self._kind == "greedy" else 0, []
        if self._kind == "random" and self._working:
            count = min(1 + self._inspirations, len(self._working))
            parent, *others = rng.sample(self._working, count)
        if not (self._has_editors or capacity.models):
            return Plan("mutate", parent) if capacity.can_mutate and self._python else None
        if not capacity.can_call:
            return None
        agents = capacity.tool_users if self._as_agents else ()
        model = self._ensemble.coder(rng, capacity.pending, agents or capacity.models)
        detail = {"blind": True} if self._kind == "best-of-n" else {}
        return Plan(AGENT if agents else "edit", parent, tuple(others), model=model, detail=detail)

    def observe(self, plan: Plan, outcome: Outcome) -> None:
        if plan.proposer == INITIAL:
            self._started |= outcome.number == 0
            self._python |= bool(outcome.traits.get("python"))
        if plan.model:
            self._ensemble.spend(plan.model, outcome)
        if outcome.rank is not None:
            if outcome.rank > self._best[0]:
                self._best = (outcome.rank, outcome.number)
            if outcome.rank.correct:
                self._working.append(outcome.number)
