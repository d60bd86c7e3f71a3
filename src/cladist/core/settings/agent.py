"""The limits of one agent's attempt."""

from pydantic import PositiveInt

from cladist.core.settings.base import Seconds, Section


class AgentSettings(Section):
    turns: PositiveInt = 24
    evaluations: PositiveInt = 8
    tokens: PositiveInt = 1_000_000
    duration: Seconds = 3600
