"""The interfaces between the parts."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from random import Random
from typing import Protocol

from cladist.core.attempts import (
    Advice,
    Brief,
    Capacity,
    Outcome,
    Plan,
    Program,
    Proposal,
    Rejected,
    Step,
    ToolStep,
)
from cladist.core.constructions import Construction
from cladist.core.evaluation import CommandOutput, Evaluation, Job, Lease
from cladist.core.models import CallPurpose, Prompt, Quote, Reply


class Strategy(Protocol):
    """Decides what to try next. It does no I/O, and only ``observe`` changes its state."""

    def select(self, rng: Random, capacity: Capacity) -> Plan | None:
        """Return a plan that the capacity allows, or None to wait for an outcome.

        The run ends when this returns None with nothing pending.
        """

    def observe(self, plan: Plan, outcome: Outcome) -> None:
        """Learn from an outcome. Outcomes come in any order, and again on every resume."""


class Ask(Protocol):
    """Calls the plan's model, and returns its reply once that is stored."""

    async def __call__(self, prompt: Prompt, purpose: CallPurpose = "edit") -> Reply:
        """Raise ``OutOfCalls`` if the budget is spent."""


class Attempt(Ask, Protocol):
    """What a proposer may do besides asking. Stored steps are given again, and not made twice."""

    @property
    def model(self) -> "Model": ...

    @property
    def upcoming(self) -> Step | None:
        """The stored step that comes next, if the attempt is being resumed."""

    @property
    def has_room(self) -> bool:
        """Whether the run's budget has room for one more program of this attempt."""

    def can_call(self, times: int) -> bool:
        """Tell whether the run's budget has room for this many further replies."""

    async def use_tool(self, use: Callable[[], Awaitable[ToolStep]]) -> ToolStep:
        """Return what a tool gave, once that is stored."""

    async def run(
        self, files: Mapping[str, str | None], text: str, *, reads: bool
    ) -> CommandOutput:
        """Have a worker run a command, or read a file, in this attempt's workspace."""

    async def try_batch(
        self, files: Mapping[str, str], variants: Sequence[Mapping[str, str]]
    ) -> Sequence[float | None]:
        """Have a worker score these changes to a program, as many as it can do cheaply."""

    async def evaluate(self, proposal: Proposal, parent: int) -> tuple[Program, bool]:
        """Store a program, and return it with its result and whether it was new."""

    async def programs(self, number: int | None = None) -> Sequence[Program]:
        """Return one finished program, or else the best and the latest."""

    async def hang_up(self, reply: Reply) -> None:
        """End a conversation at this reply."""

    def report(self, activity: str) -> None:
        """Say what the attempt is doing."""


class Proposer(Protocol):
    """Changes a program. Given the same brief, generator and replies, it does the same."""

    async def propose(
        self, brief: Brief, ask: Attempt, rng: Random
    ) -> Proposal | Rejected | Advice: ...


class Meter(Protocol):
    """Holds each try of one call to the budget."""

    async def admit(self, quote: Quote) -> int | None:
        """Wait until the try's worst case fits, and return the output limit to send with it.

        None leaves the request as it would be with no budget. Raise ``OutOfCalls`` if the try
        can never fit.
        """

    async def fail(self, *, billed: bool) -> None:
        """End a try that gave no reply. One that may have been billed counts at its worst case."""


class Model(Protocol):
    @property
    def takes_tools(self) -> bool:
        """False for a command, and once the server has refused tools."""

    @property
    def tools_refusal(self) -> str:
        """What the server said as it refused them, if it did."""

    @property
    def context_tokens(self) -> int | None:
        """The context window, where it is known."""

    @property
    def reports_late(self) -> bool:
        """Whether it reports a conversation's tokens only with a reply that calls no tool."""

    async def hang_up(self, reply: Reply) -> Reply | None:
        """Leave this reply's tool calls unanswered, and return any use not reported so far."""

    async def complete(self, prompt: Prompt, meter: Meter | None = None) -> Reply:
        """Retry what can be retried; then raise ``ModelRefused`` or ``ModelOutage``.

        A model with a known price asks ``meter`` before each try.
        """


class Evaluator(Protocol):
    async def evaluate(self, job: Job) -> Evaluation:
        """Return a result for any candidate, however bad. Cancelling kills its processes.

        Raise ``MachineLost`` if the machine went away, which says nothing about the candidate.
        """


class WorkQueue(Protocol):
    """One experiment's jobs: the engine itself, or its HTTP client."""

    async def acquire(self, count: int) -> list[Lease]:
        """Wait for work and lease up to ``count`` jobs. An empty list means the run is over."""

    async def renew(self, lease: Lease) -> None:
        """Extend the lease by its duration, or raise ``StaleLease``."""

    async def give_back(self, lease: Lease) -> None:
        """Have the job offered again, because its machine was lost."""

    async def hand_in(self, lease: Lease, found: Sequence[Construction]) -> None:
        """Store what a job has verified so far, or raise ``StaleLease``."""

    async def submit(self, lease: Lease, evaluation: Evaluation) -> None:
        """Store the result, or raise ``StaleLease``."""

    async def void(self, programs: Collection[int]) -> None:
        """Take back what this worker has said of these programs, since it turned out broken."""
