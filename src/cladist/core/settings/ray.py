"""Evaluation on a Ray cluster."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from cladist.core.settings.base import Section

_SMALLEST_SHARE = 0.0001


class RaySettings(Section):
    address: str = "none"
    cpus: PositiveFloat = 1
    gpus: NonNegativeFloat | None = None
    """By default 1 if ``sandbox.gpu`` is set, and else none."""
    memory_mb: PositiveInt | None = None

    @field_validator("cpus", "gpus")
    @classmethod
    def _ray_can_reserve_it(cls, amount: float | None) -> float | None:
        if amount and (amount < _SMALLEST_SHARE or (amount > 1 and amount % 1)):
            raise ValueError(f"Ray takes a whole number, or a fraction from {_SMALLEST_SHARE} to 1")
        return amount
