"""One attempt's log of steps. Those that are stored are given again, and never made twice."""

from collections.abc import Sequence

from cladist.core.attempts import Step
from cladist.core.models import Call, CallPurpose, Prompt, Reply, Turn
from cladist.engine.budget import CallBudget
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

    async def __call__(self, prompt: Prompt, purpose: CallPurpose) -> Reply:
        assert self._model is not None, "a model-free plan asked for a model"
        call = self._replayed()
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

    def _replayed(self) -> Step | None:
        return self._stored[self._step] if self._step < len(self._stored) else None

    def _advance(self, step: Step) -> None:
        self._step += 1
        self._conversation = extended(self._conversation, step)
