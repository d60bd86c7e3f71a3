"""An experiment and its programs, as stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from cladist.core.attempts import Note, Plan, Rejected
from cladist.core.evaluation import Evaluation
from cladist.core.policy import RunPolicy

LOCAL_SESSION = (
    "projects/local/locations/global/collections/default_collection/engines/default/sessions/local"
)

Verdict = Literal["improved", "no_gain", "unconfirmed"]


class State(StrEnum):
    CREATED = "CREATED"
    RUNNING = "RUNNING"
    PAUSED = "PAUSED"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"


class Phase(StrEnum):
    """Where an attempt stands. The API shows ``HELD`` as ``EVALUATING``, and not the last two."""

    GENERATING = "GENERATING"
    EVALUATING = "EVALUATING"
    HELD = "HELD"
    COMPLETED = "COMPLETED"
    REJECTED = "REJECTED"
    ADVISED = "ADVISED"


class Review(StrEnum):
    """Which correct programs are held for the engine to look at, before they count."""

    NONE = "none"
    LEADERS = "leaders"
    ALL = "all"


@dataclass(frozen=True, slots=True)
class Stop:
    """Why a run ended, and in which state it leaves the experiment."""

    state: State
    reason: str
    message: str | None = None


@dataclass(frozen=True, slots=True)
class Gain:
    """The winner against the initial program, both measured afresh."""

    initial: float
    best: float
    low: float
    """With ``high``, a 99% interval for the difference. They are equal if the scores repeat."""
    high: float
    rounds: int
    held_out: bool
    initial_metrics: Mapping[str, float | None] = field(default_factory=dict)
    """With ``best_metrics``, the mean of every metric in the fresh measurements."""
    best_metrics: Mapping[str, float | None] = field(default_factory=dict)
    instances: Mapping[str, float] = field(default_factory=dict)
    """The mean change on each instance, between measurements with the same seed."""


@dataclass(frozen=True, slots=True)
class Confirmation:
    winner: int | None
    """The program whose gain held up, if any did."""
    gain: Gain | None = None
    reason: str | None = None
    """Why no gain held up."""
    check: str | None = None
    """How the winner was checked for a score that it did not earn."""
    score: float | None = None
    """The score of the program that the verdict stands for. A higher one reopens the verdict."""
    parts: Sequence[Mapping[str, Any]] = ()
    """The winner's independent gains in turn: a ``title``, the ``program`` that has it and all
    before it, and that program's ``score``."""


@dataclass(frozen=True, slots=True)
class Experiment:
    id: str
    nickname: str
    session: str
    title: str
    config: Mapping[str, Any] | None
    """The API's config, for an experiment that was created through the API."""
    policy: RunPolicy
    created_at: float
    state: State
    confirming: bool
    """A verdict has been asked for, although the search is over."""
    waiting: str | None
    """What holds the search up, such as a model that is being tried again."""
    stop_reason: str | None
    message: str | None
    resumed_at: float | None
    """When it last became RUNNING."""
    evaluated_at: float | None
    """When it last accepted an evaluation."""
    elapsed_s: float
    objective: str | None
    sandbox: str | None
    has_holdout: bool
    workers: int
    """How many jobs were last seen under way on a server's workers."""
    noise: float | None
    """The standard deviation of one measurement of the initial program, once known."""
    hints: tuple[str, ...]
    attempts: int
    sequence: int
    """How many attempts have finished."""
    revisions: int
    """How often finished results were changed or taken back, which outdates any copy of them."""
    candidates: int
    """The programs that exist, evaluated or not, without trials."""
    programs: int
    failed: int
    rejected: int
    trials: int
    calls: int
    unpriced_calls: int
    input_tokens: int
    output_tokens: int
    known_cost_usd: float
    unanswered_usd: float
    """The part of the cost that is the worst case of tries which timed out or were killed."""
    initial_score: float | None
    leader: int | None
    """The correct program with the highest score."""
    leader_score: float | None
    confirmation: Confirmation | None
    """Dropped as soon as another program could change the verdict."""
    found_by: int | None = None
    """The program that found the best construction, where the result is one."""
    found_score: float | None = None
    given_score: float | None = None
    """That of the construction to beat: the initial program's, or the user's start."""

    @property
    def name(self) -> str:
        return f"{self.session}/alphaEvolveExperiments/{self.id}"

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced_calls else self.known_cost_usd

    @property
    def used(self) -> dict[str, float]:
        """What it has used of each limit, by the limit's name."""
        return {
            "max_programs": self.programs,
            "max_calls": self.calls,
            "max_cost": self.known_cost_usd,
            "max_duration": self.elapsed_s,
        }

    @property
    def best_so_far(self) -> float | None:
        """The best construction's score where there is one, and otherwise the leader's."""
        return self.leader_score if self.found_score is None else self.found_score

    @property
    def score_to_beat(self) -> float | None:
        return self.initial_score if self.given_score is None else self.given_score

    @property
    def verdict(self) -> Verdict:
        if self.confirmation is not None:
            return "no_gain" if self.confirmation.winner is None else "improved"
        if self.found_score is not None:
            return "no_gain" if self.found_score == self.given_score else "unconfirmed"
        return "no_gain" if self.leader in (None, 0) else "unconfirmed"

    def program_id(self, number: int) -> str:
        return f"{self.id}-{number}"


@dataclass(frozen=True, slots=True)
class Spent:
    """What the whole experiment had used at some moment."""

    programs: int
    calls: int
    cost_usd: float
    elapsed_s: float


@dataclass(frozen=True, slots=True)
class Entry:
    """One attempt in an experiment's history."""

    number: int
    phase: Phase
    plan: Plan
    trial: bool
    created_at: float
    description: str
    files: Mapping[str, str]
    """Empty where there is no program, or where the query left the files out."""
    content: Mapping[str, Any] | None
    """What an API client said about the program and its files, besides their text."""
    evaluation: Evaluation | None
    noise: float | None
    """The standard deviation of one measurement, if it was measured more than once."""
    rejection: Rejected | None
    notes: tuple[Note, ...]
    calls: int
    cost_usd: float | None
    led: bool
    """It had the highest score when it finished."""
    spent: Spent | None
    """The experiment's totals when it finished."""
