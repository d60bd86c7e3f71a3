"""One attempt's log of steps. Those that are stored are given again, and never made twice."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from cladist.core.attempts import AGENT, Plan, Program, Proposal, Step, ToolStep
from cladist.core.errors import ModelRefused
from cladist.core.evaluation import Command, CommandOutput
from cladist.core.models import Call, CallPurpose, Prompt, Reply, Turn
from cladist.core.policy import RunPolicy
from cladist.core.protocols import Model
from cladist.core.settings import Settings
from cladist.core.watcher import Watcher
from cladist.engine.budget import CallBudget
from cladist.engine.queue import LocalQueue
from cladist.store.attempts import Unfinished
from cladist.store.experiment_store import ExperimentStore
from cladist.store.steps import extended


class AttemptLog:
    """Asks a model on behalf of one attempt."""

    def __init__(
        self,
        budget: CallBudget,
        number: int,
        model: str | None,
        stored: Sequence[Step] = (),
        start: int = 0,
    ) -> None:
        """The first ``start`` of the stored steps were another's, and are not given again."""
        self.replies = 0
        self._budget = budget
        self._number = number
        self._model = model
        self._stored = stored
        self._step = start
        self._conversation: tuple[Turn, ...] = ()

    @property
    def upcoming(self) -> Step | None:
        return self._stored[self._step] if self._step < len(self._stored) else None

    async def __call__(self, prompt: Prompt, purpose: CallPurpose = "edit") -> Reply:
        if self._model is None:
            raise ModelRefused("The proposer asks a model, and the run has none. Add --model.")
        call = self.upcoming
        if not isinstance(call, Call):
            kept = len(self._conversation)
            kept *= prompt.turns[:kept] == self._conversation
            reply = await self._budget.call(
                self._number, self._model, prompt, purpose, self._step, kept
            )
            call = Call(self._number, purpose, self._model, prompt, reply)
        self._advance(call)
        self.replies += 1
        return call.reply

    def _advance(self, step: Step) -> None:
        self._step += 1
        self._conversation = extended(self._conversation, step)


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What all the attempts of one run work with."""

    settings: Settings
    records: ExperimentStore
    queue: LocalQueue
    budget: CallBudget
    models: Mapping[str, Model]
    watcher: Watcher
    policy: RunPolicy


class RunningAttempt(AttemptLog):
    """An ``Attempt``: it can also use tools, and make several programs."""

    def __init__(
        self, around: Surroundings, number: int, attempt: Unfinished, stored: Sequence[Step]
    ) -> None:
        # The ensemble may have changed on resuming, and then its first model stands in.
        models, plan = around.models, attempt.plan
        label = plan.model if plan.model in models else next(iter(models), None)
        super().__init__(around.budget, number, label, stored)
        self.has_room = not attempt.trial
        self.made_programs = False
        self._around = around
        self._plan = plan

    @property
    def model(self) -> Model:
        return self._around.models[self._model or ""]

    def can_call(self, times: int) -> bool:
        return not self._budget.obstacle(times)

    async def use_tool(self, use: Callable[[], Awaitable[ToolStep]]) -> ToolStep:
        step, records = self.upcoming, self._around.records
        if not isinstance(step, ToolStep):
            step = await use()
            await records.run(records.steps.save_tool, self._number, self._step, step)
        self._advance(step)
        return step

    async def run(
        self, files: Mapping[str, str | None], text: str, *, reads: bool
    ) -> CommandOutput:
        command = Command(f"{self._around.records.id}-{self._number}", files, text, reads)
        return await self._around.queue.run(self._number, self._step, command)

    async def try_batch(
        self, files: Mapping[str, str], variants: Sequence[Mapping[str, str]]
    ) -> Sequence[float | None]:
        if not self._around.policy.remeasures:  # another client's workers take no such job
            return ()
        command = Command("", files, "", variants=variants)
        return (await self._around.queue.run(self._number, self._step, command)).scores

    async def evaluate(self, proposal: Proposal, parent: int) -> tuple[Program, bool]:
        records, settings, own = self._around.records, self._around.settings, self._plan
        detail = {"attempt": self._number, **{k: v for k, v in own.detail.items() if k == "line"}}
        number, is_new, self.has_room = await records.run(
            records.attempts.add_version,
            Plan(AGENT, parent, island=own.island, model=own.model, detail=detail),
            proposal,
            loose=settings.search.near_duplicates,
            carry=settings.evaluation.carry,
            most=settings.budget.max_programs,
        )
        self.made_programs |= is_new
        await self._around.queue.outcome(number)
        found = await self.programs(number)
        return found[0] if found else Program(number, proposal.files), is_new

    async def programs(self, number: int | None = None) -> Sequence[Program]:
        records = self._around.records
        return await records.run(records.history.for_agents, number)

    async def hang_up(self, reply: Reply) -> None:
        if used := await self.model.hang_up(reply):
            records = self._around.records
            await records.run(records.steps.charge, self._number, used)

    def report(self, activity: str) -> None:
        self._around.watcher.activity(self._number, activity)
