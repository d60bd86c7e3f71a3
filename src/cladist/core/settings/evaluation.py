"""How candidates are evaluated and confined."""

from pydantic import NegativeFloat, PositiveInt

from cladist.core.scoring import PENALTY
from cladist.core.settings.base import Seconds, Section


class EvaluationSettings(Section):
    timeout: Seconds = 300
    memory_mb: PositiveInt | None = None
    python: str | None = None
    penalty: NegativeFloat = PENALTY
    carry: bool = False
    """Hand each candidate's evaluator the artifacts of the best program so far."""


class SandboxSettings(Section):
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    network: bool = False
    gpu: bool = False
