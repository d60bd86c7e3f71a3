"""The life of one attempt: a plan, a brief, a proposal and an outcome.

Attempts are numbered from 0 within their experiment, and a program has its attempt's number.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cladist.core.constructions import Standing
from cladist.core.evaluation import Evaluation
from cladist.core.models import Call, ToolResult
from cladist.core.scoring import Rank

INITIAL = "initial"
"""The ``Plan.proposer`` of a program that the user gave, at the start or later."""
AGENT = "agent"
"""That of an agent's attempt, and of each program that it evaluates."""
CALLER = "caller"
"""The ``Plan.model`` of a program that the user's own loop asked for and told."""


@dataclass(frozen=True, slots=True)
class Plan:
    """What to try. It holds numbers and names, never source text."""

    proposer: str
    parent: int | None = None
    inspirations: tuple[int, ...] = ()
    island: int = 0
    model: str | None = None
    """The label of the ensemble's member to call, or None for a model-free proposal."""
    notes: tuple[tuple[int, int], ...] = ()
    """Advice to show, each as the attempt that wrote it and its index there."""
    detail: Mapping[str, Any] = field(default_factory=dict)
    """Plain JSON that the strategy passes to the proposer, and to itself."""

    @property
    def made_in(self) -> int | None:
        """The attempt of the agent that had this program evaluated, if one did."""
        return self.detail.get("attempt") if self.proposer == AGENT else None

    @property
    def passed_over(self) -> int:
        """How many tuning trials were scored in its batch, beside the one that it kept."""
        return max(self.detail.get("tried", 0) - 1, 0) if self.proposer == "tune" else 0


@dataclass(frozen=True, slots=True)
class Capacity:
    """What the engine could start now."""

    can_call: bool
    """A plan with a model may start."""
    can_mutate: bool
    """A model-free plan may start."""
    pending: Sequence[Plan] = ()
    """The plans that have started and have no outcome yet."""
    progress: float = 0.0
    """The share that is used of the tightest budget. 1 means that no more calls will come."""
    tool_users: Sequence[str] = ()
    """The models that can work as agents."""
    calls_left: float = math.inf
    """About how many more calls the budgets allow."""
    models: Sequence[str] = ()
    """The labels that a plan may have as its ``model``."""
    seconds_left: float = math.inf
    has_room: bool = False
    """A model-free plan would fit, even if tuning is off."""


@dataclass(frozen=True, slots=True)
class Note:
    """Advice for later prompts, from the user (kind ``hint``) or from a model."""

    kind: str
    text: str


@dataclass(frozen=True, slots=True)
class Proposal:
    files: Mapping[str, str]
    description: str
    batch: Mapping[str, Any] | None = None
    """For the best of a batch of tuning trials: the plan's ``detail``, as it turned out."""


@dataclass(frozen=True, slots=True)
class ToolStep:
    """What one tool call of an agent gave, and what it did."""

    result: ToolResult
    files: Mapping[str, str | None] = field(default_factory=dict)
    """The files that it changed. None stands for one that it deleted."""
    program: int | None = None
    """The program that it had evaluated."""


Step = Call | ToolStep
"""One entry in an attempt's log. Each is stored before it is used."""


@dataclass(frozen=True, slots=True)
class Rejected:
    """An attempt that gave no new program."""

    reason: str
    """A label: an ``EditReason``, ``duplicate``, ``filtered``, ``empty`` and the like."""
    message: str
    description: str = ""
    """What it tried, where that is known."""
    twin: int | None = field(default=None, compare=False)
    """The program that a duplicate repeats. It is not stored."""


@dataclass(frozen=True, slots=True)
class Advice:
    """The result of an attempt that asked a model for ideas, not for code."""

    notes: tuple[Note, ...]


@dataclass(frozen=True, slots=True)
class Program:
    """A finished attempt, as a proposer sees it. A rejected one has no files."""

    number: int
    files: Mapping[str, str]
    description: str = ""
    origin: str = INITIAL
    parent: int | None = None
    evaluation: Evaluation | None = None
    rejection: Rejected | None = None


@dataclass(frozen=True, slots=True)
class Brief:
    """A plan, with the code and the feedback that it refers to."""

    plan: Plan
    parent: Program
    objective: str | None = None
    inspirations: tuple[Program, ...] = ()
    children: tuple[Program, ...] = ()
    """The latest finished attempts of a model on this parent, newest first, without files."""
    notes: tuple[Note, ...] = ()
    """The user's hints, then the plan's notes."""
    leader: Program | None = None
    """The best program so far, where that is not the parent."""
    constructions: tuple[Standing, ...] = ()
    """The best object of each size."""
    elapsed_s: float = 0.0


@dataclass(frozen=True, slots=True)
class Outcome:
    """What came of a plan, as a strategy sees it."""

    number: int
    rank: Rank | None = None
    """None if there is no program, or one that may not breed."""
    rejected: str | None = None
    error: str | None = None
    """Why it was rejected, or why it failed a gate."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    instances: Mapping[str, float] = field(default_factory=dict)
    traits: Mapping[str, float] = field(default_factory=dict)
    """What ``source.traits`` found in the program's blocks."""
    notes: tuple[str, ...] = ()
    """The kind of each note that the attempt wrote."""
    calls: int = 0
    tokens: int = 0
    cost_usd: float | None = 0.0
    model_s: float = 0.0
    """Time spent waiting for models. 0 in a serial run, where no decision may use the clock."""
    evaluation_s: float = 0.0
    """Time spent evaluating. 0 in a serial run."""
    sequence: int = 0
    """Its place among the experiment's outcomes."""
