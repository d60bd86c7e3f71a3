"""A Python function as the model. It takes the prompt's text, and returns the reply's."""

import inspect
from collections.abc import Awaitable, Callable

import anyio.to_thread

from cladist.core.errors import ModelRefused
from cladist.core.models import Prompt, Quote, Reply
from cladist.core.settings import Settings
from cladist.core.settings.models import ModelSpec
from cladist.llm.prices import Pricing, TokenCounts
from cladist.llm.retry import TransientError

ModelFunction = Callable[[str], str | Awaitable[str]]


class FunctionSender:
    """A ``Sender``. A function that blocks has a thread for each call."""

    takes_tools = False
    context_tokens = None

    def __init__(self, spec: ModelSpec, settings: Settings, function: ModelFunction) -> None:
        self._spec = spec
        self._function = function
        self._pricing = Pricing(spec, settings)
        self._threads = anyio.CapacityLimiter(2 * settings.concurrency)

    def quote(self, prompt: Prompt) -> Quote | None:
        return self._pricing.quote(TokenCounts.estimate(prompt.text, "").input, None)

    async def send(self, prompt: Prompt, output_tokens: int | None) -> Reply:
        try:
            text: object = await anyio.to_thread.run_sync(
                self._function, prompt.text, abandon_on_cancel=True, limiter=self._threads
            )
            if inspect.isawaitable(text):
                text = await text
        except Exception as error:  # noqa: BLE001 (the user's code may raise anything)
            raise TransientError(f"{type(error).__name__}: {error}") from None
        if not isinstance(text, str):
            kind = type(text).__name__
            raise ModelRefused(f"{self._spec.name} must return the reply's text, and gave {kind}.")
        tokens = TokenCounts.estimate(prompt.text, text)
        cost_usd = self._pricing.cost_usd(tokens)
        return Reply(text, "stop", tokens.input, tokens.output, cost_usd=cost_usd)
