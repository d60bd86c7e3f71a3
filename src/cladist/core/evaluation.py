"""What is asked of an evaluator, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from cladist.core.constructions import Assignment, Construction

MAX_INSIGHTS = 10
MAX_STAGES = 1000
FIRST_FRESH_SEED = 100
"""Seeds below this serve the search, and those from it on the verdict."""


class Gate(StrEnum):
    VALIDATION = "validation"
    VERIFICATION = "verification"
    EVALUATION = "evaluation"


class Purpose(StrEnum):
    FIRST = "first"
    REPEAT = "repeat"
    HOLDOUT = "holdout"
    AUDIT = "audit"
    """A finalist is examined for a score that it did not earn. It fails if it cheats."""
    COMMAND = "command"
    """No measurement: a step of an agent, in its workspace, or a batch of tuning trials."""


@dataclass(frozen=True, slots=True)
class Command:
    """What an agent asks of its workspace, which a worker keeps, or else a batch of trials."""

    workspace: str
    files: Mapping[str, str | None]
    """All that the agent has of its own, as it is saved. None stands for a deleted file."""
    text: str
    """A shell command, or the path of a file to read."""
    reads: bool = False
    variants: Sequence[Mapping[str, str]] = ()
    """Tuning trials of the program in ``files``, each as the files that hold its numbers."""


@dataclass(frozen=True, slots=True)
class CommandOutput:
    exit_code: int
    text: str
    files: Mapping[str, str | None] = field(default_factory=dict)
    """The text files that the command changed."""
    scores: Sequence[float | None] = ()
    """Of as many variants as were tried. They shared a process, so these only guide a choice."""


@dataclass(frozen=True, slots=True)
class Insight:
    label: str
    text: str


@dataclass(frozen=True, slots=True)
class Evaluation:
    """One measurement of a program. ``scoring.judge`` fills in ``score``."""

    metrics: Mapping[str, float | None] = field(default_factory=dict)
    """In the evaluator's order. None stands for a value that was missing, NaN or infinite."""
    gate: Gate | None = None
    """The gate that the program failed, or None for a correct program."""
    error: str | None = None
    """Why it failed, in one line."""
    passed: float = 1.0
    """The share of the verification that it passed."""
    stages_left: int = 0
    """How many stages of the cascade it did not reach."""
    insights: tuple[Insight, ...] = ()
    timings_s: Mapping[str, float] = field(default_factory=dict)
    """Wall time by gate."""
    artifacts: Mapping[str, bytes] = field(default_factory=dict)
    """Files that the evaluator saved. The store keeps them apart, and reads them on request."""
    instances: Mapping[str, float] = field(default_factory=dict)
    """The score on each of the task's instances, by name, if the evaluator gave them."""
    check: str | None = None
    """In an audit, a sentence that says how the program was checked."""
    output: CommandOutput | None = None
    """All that a job with a command gives."""
    score: float | None = None
    """The combined score: the objective of a correct program, and otherwise its penalty."""
    constructions: tuple[Construction, ...] = ()
    """The best objects that were verified, even if the program failed afterwards."""

    @property
    def correct(self) -> bool:
        return self.gate is None

    @property
    def duration_s(self) -> float:
        return sum(self.timings_s.values())

    def with_insights(self, *insights: Insight) -> "Evaluation":
        """Put these insights first, and keep within the limit."""
        return replace(self, insights=(*insights, *self.insights)[:MAX_INSIGHTS])


@dataclass(frozen=True, slots=True)
class Job:
    """One program to measure, once."""

    files: Mapping[str, str]
    purpose: Purpose = Purpose.FIRST
    seed: int = 0
    """0 for every first evaluation, so that candidates meet the same inputs."""
    objective: str | None = None
    carried: Mapping[str, bytes] = field(default_factory=dict)
    """The artifacts of the best program so far, for tasks that set ``evaluation.carry``."""
    isolated: bool = False
    """Keep the candidate out of the evaluator's process and folder. See ``Harness.can_isolate``."""
    command: Command | None = None
    steady: bool = False
    """The initial program's score is known to repeat exactly."""
    assignment: Assignment | None = None


@dataclass(frozen=True, slots=True)
class Lease:
    """The right to evaluate a job and to submit its result."""

    program: int
    job: Job
    token: str
    duration_s: float
