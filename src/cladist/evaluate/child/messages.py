"""What the harness tells the processes in the user's interpreter."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from cladist.sandbox.policy import Policy

TESTED_SEEDS = 2
"""A repository's tests take no seed, so later repeats leave them out."""


@dataclass(frozen=True)
class Setup(Policy):
    """A run's policy, and its gates. Candidates inherit it, so it holds nothing hidden."""

    initial: dict[str, str]
    timeout_s: float
    preload: bool
    forbidden: list[str]
    cascade: bool
    thresholds: list[float]
    pytest: list[str]
    test_command: str | None
    junit: str | None
    builds: bool
    first_build: list[str]
    """The commands whose output every candidate of a repository starts with."""
    shell: bool = False
    """Whether to serve a workspace, and load no evaluator."""

    @property
    def has_suites(self) -> bool:
        return bool(self.pytest or self.test_command)


@dataclass(frozen=True)
class Order:
    """One evaluation."""

    files: dict[str, str]
    """The main file comes first."""
    blocks: dict[str, list[list[int]]]
    """For each Python file to check, the first and last line number of each evolve block."""
    holdout: bool
    seed: int
    objective: str | None
    carried: dict[str, bytes]
    audit: bool = False
    checks: dict[str, Any] = field(default_factory=dict)
    """How a candidate in the ``evaluate(path)`` form is examined."""
    traced: bool = False
    """Record the paths that it opens."""
    assignment: dict[str, Any] = field(default_factory=dict)
    """The fields of ``core.constructions.Assignment``."""
    allowance_s: float = 0.0
    may_improve: bool = True
    variants: list[dict[str, str]] = field(default_factory=list)
    """Tuning trials to score in place of the program, each as the files to write over its own."""
