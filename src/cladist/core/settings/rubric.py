"""Qualities that a model grades."""

from pydantic import Field

from cladist.core.settings.base import Section, Share


class Rubric(Section):
    name: str = Field(min_length=1)
    """The metric that holds the grade, from 0 to 1."""
    criteria: str = Field(min_length=1)
    minimum: Share | None = None
    """A program graded below this fails verification."""
