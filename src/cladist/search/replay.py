"""Outcomes in an order that a strategy can learn from."""

from random import Random

from cladist.core.attempts import Capacity, Outcome, Plan
from cladist.core.protocols import Strategy


class InitialFirst:
    """Holds outcomes back until the initial program's has come, which can be the last of all."""

    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy
        self._early: list[tuple[Plan, Outcome]] | None = []

    def select(self, rng: Random, capacity: Capacity) -> Plan | None:
        return self._strategy.select(rng, capacity)

    def observe(self, plan: Plan, outcome: Outcome) -> None:
        if self._early is not None and outcome.number:
            self._early.append((plan, outcome))
            return
        early, self._early = self._early or [], None
        for each in [(plan, outcome), *early]:
            self._strategy.observe(*each)
