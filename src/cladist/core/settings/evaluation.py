"""How candidates are evaluated and confined."""

import shlex
from typing import Annotated, Literal

from pydantic import AfterValidator, NegativeFloat, PositiveInt

from cladist.core.scoring import PENALTY
from cladist.core.settings.base import Seconds, Section

Tier = Literal["full", "base", "container", "macos", "none"]
TierChoice = Literal["auto", Tier]

FORBIDDEN_NAMES = (
    *("eval", "exec", "compile", "getattr", "setattr", "delattr", "globals", "locals", "vars"),
    *("breakpoint", "builtins", "importlib", "__import__", "__builtins__", "__subclasses__"),
    *("__globals__", "__code__", "__getattribute__", "_getframe"),
)


def _balanced(command: str) -> str:
    shlex.split(command)
    return command


class EvaluationSettings(Section):
    timeout: Seconds = 300
    improve: bool = True
    """Whether a program may define ``improve``, and be handed the best constructions."""
    allowance: Seconds | None = None
    """The time that a search for constructions is given. By default, a third of the timeout."""
    memory_mb: PositiveInt = 4096
    python: str | None = None
    penalty: NegativeFloat = PENALTY
    carry: bool = False
    """Hand each candidate's evaluator the artifacts of the best program so far."""
    preload: bool = True
    """Import what the initial program imports once, ahead of all candidates."""
    forbidden_names: tuple[str, ...] = FORBIDDEN_NAMES
    pytest: tuple[str, ...] = ()
    test_command: Annotated[str, AfterValidator(_balanced)] | None = None
    junit: str | None = None
    """A pattern for the JUnit XML files that ``test_command`` writes."""
    cascade: bool = True
    thresholds: tuple[float, ...] = ()

    @property
    def allowance_s(self) -> float:
        return min(self.allowance or self.timeout / 3, 0.8 * self.timeout)


class SandboxSettings(Section):
    tier: TierChoice = "auto"
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    """Variables to pass on (``NAME``) or to set (``NAME=value``)."""
    network: bool = False
    gpu: bool = False
    processes: PositiveInt = 512
    output_mb: PositiveInt = 64
    file_mb: PositiveInt = 1024
    disk_mb: PositiveInt = 4096
    """What a candidate's files may take together."""
    image: str | None = None
    engine: str | None = None
    """The container tier's program: by default docker, or else podman."""
