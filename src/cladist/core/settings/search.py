"""How the search chooses."""

from pydantic import NonNegativeInt, PositiveInt

from cladist.core.settings.base import Section, Share


class SearchSettings(Section):
    islands: PositiveInt = 2
    inspirations: NonNegativeInt = 2
    pareto_probability: Share = 0.0
    features: tuple[str, ...] = ()
    tune: bool = True
    near_duplicates: bool = True
    """Refuse a program that differs from an earlier one only in comments, layout or names."""
