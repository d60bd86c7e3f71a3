"""How the search chooses."""

from typing import Literal

from pydantic import Field, NonNegativeInt

from cladist.core.settings.base import Section, Share

STRATEGIES = ("evolve", "greedy", "best-of-n", "random")


class SearchSettings(Section):
    strategy: str = "evolve"
    """The search itself, a baseline to compare it with, or a plug-in."""
    proposer: str | None = None
    """A plug-in that makes the edits."""
    agent: Literal["auto", "always", "never"] = "auto"
    """Whether models work with tools. With ``auto``, they do for a share of the spend."""
    islands: int = Field(default=2, ge=1, le=100)
    restarts: bool = True
    inspirations: NonNegativeInt = 2
    pareto_probability: Share = 0.0
    features: tuple[str, ...] = Field(default=(), max_length=8)
    """The metrics that span the MAP-Elites cells, in place of the code's structure."""
    tune: bool = True
    near_duplicates: bool = True
    """Refuse a program that differs from an earlier one only in comments, layout or names."""
    twins: bool = True
    """Treat programs with equal metrics as one."""
    openings: NonNegativeInt = 3
    ideas: bool = True
    planner: str | None = None
    """The model that gives ideas, lessons and advice."""
    repair: bool = True
    bandit: bool = True
    lessons: bool = True
    meta_prompts: bool = True
