from cladist.core.statistics import same, spread

__all__ = ["same", "spread"]
