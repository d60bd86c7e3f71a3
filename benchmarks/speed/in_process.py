"""A simulated model that runs in the engine's own process, with no HTTP."""

from collections.abc import Callable
from contextlib import AbstractContextManager, asynccontextmanager
from unittest.mock import patch

from cladist.core.models import Prompt, Reply

MODEL = "openai:mock"


class Model:
    context_tokens = None
    reports_late = False

    def __init__(self, answer: Callable[[Prompt], Reply], *, takes_tools: bool = False) -> None:
        self.takes_tools, self._answer = takes_tools, answer

    async def complete(self, prompt: Prompt, meter: object = None) -> Reply:
        return self._answer(prompt)

    async def hang_up(self, reply: Reply) -> None:
        return None


def opening(target: str, value: object) -> AbstractContextManager[object]:
    """Make one of Cladist's asynchronous context managers give this value."""

    @asynccontextmanager
    async def opened(*_, **__):
        yield value

    return patch(target, opened)


def using(model: Model) -> AbstractContextManager[object]:
    return opening("cladist.engine.parts.open_models", {MODEL: model})
