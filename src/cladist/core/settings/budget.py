"""When a run ends."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from cladist.core.settings.base import Seconds, Section


class Budget(Section):
    max_programs: PositiveInt | None = None
    max_calls: NonNegativeInt | None = None
    max_cost: NonNegativeFloat | None = None
    max_duration: Seconds | None = None
    target: float | None = None
