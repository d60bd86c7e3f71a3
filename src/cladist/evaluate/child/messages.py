"""What the harness tells the processes in the user's interpreter."""

from __future__ import annotations

from dataclasses import dataclass

MB = 2**20
TESTED_SEEDS = 2
"""A repository's tests take no seed, so later repeats leave them out."""


@dataclass(frozen=True)
class Setup:
    """Holds for a whole run. Candidates inherit it, so it contains nothing hidden from them."""

    root: str
    script: str
    import_paths: list[str]
    initial: dict[str, str]
    tiers: list[str]
    """The sandbox tiers to try, the best first."""
    private: list[str]
    """Paths that stay unreadable even inside a readable folder."""
    home: str
    read: list[str]
    write: list[str]
    network: bool
    gpu: bool
    timeout_s: float
    memory_mb: int
    processes: int
    output_mb: int
    file_mb: int
    preload: bool
    forbidden: list[str]
    cascade: bool
    thresholds: list[float]
    pytest: list[str]
    test_command: str | None
    junit: str | None
    origin: str | None
    """For a repository: the user's tree, of which ``root`` is a snapshot."""
    import_roots: list[str]
    builds: bool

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
    priming: bool = False
    """Only build the initial program, for later candidates to build on."""
