"""What evolves in a repository, and the commands that judge it."""

from typing import Annotated

from pydantic import BeforeValidator, Field, StringConstraints

from cladist.core.settings.base import Section

SPEED = "runs_per_second"
"""The objective of a benchmark that is timed."""
WORKLOAD = f"{SPEED}."
"""Begins the metric of each workload of a suite."""
COMMANDS = ("build", "test", "benchmark", "holdout")

Command = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern="^[^\0]*$")]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class RepositorySettings(Section):
    evolve: Names = ()
    """Each is ``PATH`` or ``PATH:FUNCTION``. With none, a profile of the benchmark chooses."""
    test: Command | None = None
    benchmark: Command | None = None
    build: Command | None = None
    holdout: Command | None = None
    with_memory: bool = False
    tolerance: Annotated[float, Field(ge=0, le=1)] = 1e-9
    """How far a float may be from the original's, relative to its size."""
    link: Names = ()
    """Folders and files that candidates read in place, since they are too large to copy."""
