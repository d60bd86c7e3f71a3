"""Shares the spend between one-shot edits and agents, by what each gains for its tokens."""

import math
from dataclasses import dataclass

from cladist.core.attempts import AGENT, Capacity, Outcome, Plan
from cladist.core.settings import Settings

SMALLEST_BUDGET = 20
"""With fewer calls or programs than this, a few one-shot edits do more than part of an attempt."""
_LEAST_CALLS_LEFT = 8
_SHARES = (0.2, 0.85)
_PRIOR_SHARE = 0.6
_MEMORY = 0.9
_EDITS_PER_ATTEMPT = 8
"""What an attempt is taken to cost, until one has been seen."""


@dataclass(slots=True)
class _Way:
    attempts: int = 0
    spend: float = 0.0
    recent_spend: float = 0.0
    recent_gain: float = 0.0

    @property
    def rate(self) -> float:
        return self.recent_gain / self.recent_spend if self.recent_spend else 0.0


def always_uses_agents(settings: Settings) -> bool:
    """Whoever names only coding agents wants them to work as such."""
    providers = {spec.provider for spec in settings.models}
    return settings.search.agent == "always" or (
        settings.search.agent == "auto" and providers == {"agent"}
    )


def may_use_agents(settings: Settings) -> bool:
    mode, budget = settings.search.agent, settings.budget
    limits = [limit for limit in (budget.max_calls, budget.max_programs) if limit is not None]
    is_ample = min(limits, default=math.inf) >= SMALLEST_BUDGET
    return always_uses_agents(settings) or (
        mode == "auto"
        and is_ample
        and not settings.search.proposer
        and settings.search.strategy == "evolve"
    )


class Mix:
    def __init__(self, settings: Settings) -> None:
        self._always = always_uses_agents(settings)
        self._allowed = may_use_agents(settings)
        self._edits, self._agents = _Way(), _Way()

    @property
    def agents_share(self) -> float:
        edits, agents = (1 - _PRIOR_SHARE) * self._edits.rate, _PRIOR_SHARE * self._agents.rate
        if not (self._agents.attempts and 0 < edits + agents < math.inf):
            return _PRIOR_SHARE
        return min(max(agents / (edits + agents), _SHARES[0]), _SHARES[1])

    def wants_agent(self, capacity: Capacity, *, is_opening: bool) -> bool:
        if not (self._allowed and capacity.tool_users):
            return False
        if self._always:
            return True
        attempts = [plan for plan in capacity.pending if _is_attempt(plan)]
        calls_left = capacity.calls_left - _LEAST_CALLS_LEFT * len(attempts)
        if is_opening or not self._edits.attempts or calls_left < _LEAST_CALLS_LEFT:
            return False
        edit = self._edits.spend / self._edits.attempts
        attempt = self._agents.spend / self._agents.attempts if self._agents.attempts else 0
        agents = self._agents.spend + len(attempts) * (attempt or _EDITS_PER_ATTEMPT * edit)
        edits = self._edits.spend + edit * sum(it.proposer == "edit" for it in capacity.pending)
        return agents <= self.agents_share * (agents + edits)

    def observe(self, plan: Plan, outcome: Outcome, rise: float) -> None:
        """``rise`` is how far the outcome has raised the best score."""
        way = self._agents if plan.proposer == AGENT else self._edits
        # A price counts cached tokens for what they cost.
        spend = outcome.cost_usd or outcome.tokens or outcome.calls
        way.attempts += bool(outcome.calls)
        way.spend += spend
        if "opening" in plan.detail and way is self._edits:  # the first gains are the easy ones
            return
        memory = _MEMORY if outcome.calls else 1.0
        for each in (self._edits, self._agents):
            each.recent_spend *= memory
            each.recent_gain *= memory
        way.recent_spend += spend
        way.recent_gain += rise


def _is_attempt(plan: Plan) -> bool:
    return plan.proposer == AGENT and plan.made_in is None
