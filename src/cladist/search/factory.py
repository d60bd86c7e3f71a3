"""From settings to a strategy."""

from random import Random

from cladist.core import entry_points
from cladist.core.attempts import AGENT, Capacity, Outcome, Plan
from cladist.core.constructions import size_of
from cladist.core.errors import InputError
from cladist.core.protocols import Strategy
from cladist.core.settings import Settings
from cladist.core.settings.search import STRATEGIES
from cladist.core.task import Task
from cladist.search.baselines import Baseline
from cladist.search.constructing import ConstructionStrategy
from cladist.search.evolution import EvolutionStrategy
from cladist.search.model_free import ModelFree


def build_search(
    task: Task, given: Strategy | None = None, *, has_caller: bool = False
) -> Strategy:
    """Return the task's strategy, with the reruns and polishing that constructions get."""
    settings = task.settings
    strategy = build_strategy(settings, given, has_caller=has_caller)
    if not task.constructs:
        return strategy
    sizes = [size_of(each, settings.params) for each in task.sizes] or [{}]
    is_guided = bool(settings.editors or has_caller)
    return ConstructionStrategy(strategy, settings, sizes, is_guided=is_guided)


def build_strategy(
    settings: Settings, given: Strategy | None = None, *, has_caller: bool = False
) -> Strategy:
    """``has_caller`` says that the user's own loop will ask for plans."""
    name = settings.search.strategy
    if given is not None or name not in STRATEGIES:
        own = entry_points.load("strategy", name, STRATEGIES)(settings) if given is None else given
        return CheckedStrategy(own, name)
    if name != "evolve":
        return Baseline(settings)
    is_guided = settings.editors or has_caller
    return EvolutionStrategy(settings) if is_guided else ModelFree(settings.search)


class CheckedStrategy:
    """Refuses a plug-in's plan that would pass a limit, or could never be carried out."""

    def __init__(self, strategy: Strategy, name: str) -> None:
        self._strategy = strategy
        self._name = name
        self._programs = {0}

    def select(self, rng: Random, capacity: Capacity) -> Plan | None:
        plan = self._strategy.select(rng, capacity)
        if plan is not None and (fault := self._fault(plan, capacity)):
            raise InputError(f"The strategy {self._name} gave {plan!r:.300}, but {fault}.")
        return plan

    def observe(self, plan: Plan, outcome: Outcome) -> None:
        if outcome.rejected is None and not outcome.notes and (outcome.rank or outcome.error):
            self._programs.add(outcome.number)
        self._strategy.observe(plan, outcome)

    def _fault(self, plan: Plan, capacity: Capacity) -> str | None:
        if not isinstance(plan, Plan):
            return "select must return a Plan or None"
        if not {plan.parent, *plan.inspirations} <= self._programs:
            return "its parent and inspirations must be programs whose outcomes it has seen"
        if plan.proposer in ("mutate", "crossover") and plan.model is None:
            return None if capacity.can_mutate else "capacity.can_mutate is false"
        if plan.proposer not in ("edit", AGENT):
            return 'its proposer must be "edit" or "agent" with a model, or "mutate" with none'
        if not capacity.can_call:
            return "capacity.can_call is false"
        if plan.proposer == AGENT and plan.model not in capacity.tool_users:
            return "an agent's model must be one of capacity.tool_users"
        return None if plan.model in capacity.models else "its model must be one of capacity.models"
