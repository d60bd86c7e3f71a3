"""Evaluation on a Ray cluster."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from cladist.core.settings.base import Section


class RaySettings(Section):
    address: str = "none"
    cpus: PositiveFloat = 1
    gpus: NonNegativeFloat | None = None
    """By default 1 if ``sandbox.gpu`` is set, and else none."""
    memory_mb: PositiveInt | None = None
