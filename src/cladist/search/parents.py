"""Chooses what a model builds on, and what it is to try there. How it works is chosen apart."""

import math
from collections import deque
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from cladist.core.attempts import AGENT, Capacity, Plan
from cladist.core.settings import Settings
from cladist.search.advice import Adviser, NoteKey
from cladist.search.members import Member
from cladist.search.population import ASIDE, Pick, Population

_OPENING_SHARE = 0.25
_NEAR_MISS = 0.5


class ParentChoice(NamedTuple):
    pick: Pick
    detail: dict[str, object]
    """Empty if the model is free to improve the parent as it sees fit."""
    idea: tuple[NoteKey, ...] = ()


class ParentChooser:
    def __init__(self, settings: Settings, population: Population, adviser: Adviser) -> None:
        self._population = population
        self._adviser = adviser
        self._repairs = settings.search.repair
        self._near_misses: deque[Pick] = deque(maxlen=2)
        self._attempts = 0
        budget = settings.budget.max_calls or settings.budget.max_programs or math.inf
        self._openings = min(settings.search.openings, _OPENING_SHARE * budget)

    def opening(self, capacity: Capacity) -> int | None:
        """Return the number of the next opening, while there are any."""
        started = self._attempts + sum(
            plan.proposer in ("edit", AGENT) and plan.made_in is None for plan in capacity.pending
        )
        return started if started < self._openings and capacity.progress < _OPENING_SHARE else None

    def for_edit(self, rng: Random, capacity: Capacity) -> ParentChoice:
        """Give a repair, an opening, an idea, or else a parent from the population."""
        population = self._population
        if miss := self._near_miss(capacity.pending):
            return ParentChoice(miss, {"operator": "repair"})
        if (opening := self.opening(capacity)) is not None:
            return ParentChoice(population.lead(), {"opening": opening})
        if idea := self._adviser.next_idea(capacity.pending):
            pick = Pick(idea.parent or population.best, population.lead().island, ASIDE)
            return ParentChoice(pick, {"again": idea.is_built}, (idea.key,))
        return ParentChoice(population.pick(rng), {})

    def for_agent(self, capacity: Capacity) -> ParentChoice:
        """Branch from the best program, with an idea that no other attempt has."""
        lead = self._population.lead()
        if (opening := self.opening(capacity)) is not None:
            return ParentChoice(lead, {"opening": opening})
        if idea := self._adviser.next_idea(capacity.pending):
            return ParentChoice(lead, {"again": False}, (idea.key,))
        free = [it for it in capacity.pending if it.proposer == AGENT and it.made_in is None]
        return ParentChoice(lead, {"opening": self._attempts + len(free)} if free else {})

    def observe(self, plan: Plan, child: Member | None) -> None:
        """Take in a model's attempt, and its program if that may breed."""
        self._attempts += 1
        is_near = child and not child.rank.correct and child.rank.score >= _NEAR_MISS
        if child and is_near and self._repairs and plan.detail.get("operator") != "repair":
            self._near_misses.append(Pick(child, plan.island, plan.detail.get("line", ASIDE)))

    def _near_miss(self, pending: Sequence[Plan]) -> Pick | None:
        for miss in reversed(self._near_misses):
            if not miss.parent.family.children and all(
                plan.parent != miss.parent.number for plan in pending
            ):
                return miss
        return None
