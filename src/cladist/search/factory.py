"""From settings to a strategy."""

from cladist.core.protocols import Strategy
from cladist.core.settings import Settings
from cladist.search.baselines import Baseline
from cladist.search.evolution import EvolutionStrategy
from cladist.search.model_free import ModelFree


def build_strategy(settings: Settings) -> Strategy:
    if settings.search.strategy != "evolve":
        return Baseline(settings)
    return EvolutionStrategy(settings) if settings.models else ModelFree(settings.search)
