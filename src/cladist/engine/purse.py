"""The budget of calls and dollars, and the one way to a model."""

import time
from collections.abc import Mapping

from cladist.core.errors import OutOfCalls
from cladist.core.experiment import Experiment, State
from cladist.core.models import Call, CallPurpose, Prompt, Reply
from cladist.core.protocols import Model
from cladist.core.settings.budget import Budget
from cladist.engine.control import Control, Halted
from cladist.store.experiment_store import ExperimentStore


class Purse:
    """Counts calls from the moment that they are promised, so that no budget is overrun."""

    def __init__(
        self,
        budget: Budget,
        experiment: Experiment,
        models: Mapping[str, Model],
        records: ExperimentStore,
        control: Control,
    ) -> None:
        self.promised: set[int] = set()
        """The attempts whose next call has its share of the budget."""
        self.gradings = 0
        """Calls that are kept for grading the programs under way."""
        self._budget = budget
        self._calls = experiment.calls
        self._cost_usd = experiment.known_cost_usd
        self._models = models
        self._records = records
        self._control = control

    def obstacle(self, calls: int = 1) -> str | None:
        """Name the budget that has no room for this many further calls."""
        max_calls, max_cost = self._budget.max_calls, self._budget.max_cost
        wanted = len(self.promised) + self.gradings + calls
        if max_calls is not None and self._calls + wanted > max_calls:
            return "max_calls"
        if max_cost is None:
            return None
        if not self._calls:  # the first call goes alone, and shows what a call costs
            return "max_cost" if self.promised or not max_cost else None
        expected = self._cost_usd + wanted * self._cost_usd / self._calls
        return "max_cost" if expected > max_cost else None

    async def call(self, attempt: int, model: str, prompt: Prompt, purpose: CallPurpose) -> Reply:
        """Call a model if the budget allows, and store the reply before anyone sees it."""
        stop = self._control.stop
        if stop and stop.state is not State.COMPLETED:
            raise Halted
        if purpose == "grading":
            max_calls = self._budget.max_calls
            allowed = max_calls is None or self._calls + len(self.promised) < max_calls
        else:
            allowed = not stop and (attempt in self.promised or not self.obstacle())
        if not allowed:
            raise OutOfCalls("The budget allows no further model call.")

        self.promised.add(attempt)
        try:
            started = time.monotonic()
            reply = await self._models[model].complete(prompt)
            call = Call(attempt, purpose, model, prompt, reply)
            await self._records.run(self._records.calls.save, call, time.monotonic() - started)
        finally:
            self.promised.discard(attempt)
        self._calls += 1
        self._cost_usd += reply.cost_usd or 0.0
        return reply


class Caller:
    """Asks a model on behalf of one attempt. Replies that were paid for earlier come first."""

    def __init__(self, purse: Purse, attempt: int, model: str | None, stored: list[Call]) -> None:
        self.replies = 0
        self._purse = purse
        self._attempt = attempt
        self._model = model
        self._stored = stored

    async def __call__(self, prompt: Prompt, purpose: CallPurpose) -> Reply:
        assert self._model is not None, "a model-free plan asked for a model"
        if self._stored:
            reply = self._stored.pop(0).reply
        else:
            reply = await self._purse.call(self._attempt, self._model, prompt, purpose)
        self.replies += 1
        return reply
