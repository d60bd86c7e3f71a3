"""One try at a provider's API, through pydantic-ai."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Literal

from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import AgentRunError, ModelEmptyResponseError, UserError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    UserPromptPart,
)
from pydantic_ai.models import Model

from cladist.core.models import Prompt, Reply
from cladist.core.settings import Settings
from cladist.core.settings.models import ModelSpec
from cladist.llm.faults import classify, is_safety_block
from cladist.llm.prices import Tokens, cost_usd
from cladist.llm.providers import Endpoint, find_endpoint
from cladist.llm.sdks import connect

_FINISHES: dict[str | None, Literal["stop", "length", "filtered"]] = {
    "length": "length",
    "error": "length",  # It broke off, so its text may be half an edit.
    "content_filter": "filtered",
}
# Reasons of vLLM, DeepSeek and Mistral for half a reply, which pydantic-ai takes for a whole one.
_BROKEN_OFF = ("abort", "error", "insufficient_system_resource", "model_length")
# The SDKs do not check a body's shape, and trip over JSON that is not a reply.
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True, slots=True)
class Adapter:
    spec: ModelSpec
    settings: Settings
    endpoint: Endpoint
    model: Model

    async def send(self, prompt: Prompt) -> Reply:
        try:
            response = await model_request(self.model, _messages(prompt), instrument=False)
        except ModelEmptyResponseError:
            response = ModelResponse([])
        except (AgentRunError, UserError, *_MISSHAPEN) as error:
            if not is_safety_block(error):
                # The original error may quote the key, so it is not chained.
                raise classify(error, self.spec, self.endpoint) from None
            response = ModelResponse([], finish_reason="content_filter")
        return self._reply(prompt, response)

    def _reply(self, prompt: Prompt, response: ModelResponse) -> Reply:
        text = "".join(part.content for part in response.parts if isinstance(part, TextPart))
        text = text.encode(errors="replace").decode()  # JSON can hold half a surrogate pair.
        usage = response.usage
        tokens = Tokens(
            max(usage.input_tokens, usage.cache_read_tokens + usage.cache_write_tokens),
            usage.output_tokens,
            usage.cache_read_tokens,
            usage.cache_write_tokens,
        )
        if not (tokens.input or tokens.output):
            tokens = Tokens.estimate(prompt.text, text)
        billed_usd = None if usage.cost is None else float(usage.cost)
        broken_off = (response.provider_details or {}).get("finish_reason") in _BROKEN_OFF
        return Reply(
            text,
            "length" if broken_off else _FINISHES.get(response.finish_reason, "stop"),
            tokens.input,
            tokens.output,
            tokens.cache_read,
            cost_usd(self.spec, self.settings, tokens, billed_usd),
        )


@asynccontextmanager
async def open_adapter(spec: ModelSpec, settings: Settings) -> AsyncIterator[Adapter]:
    endpoint = find_endpoint(spec, settings)
    async with connect(spec, endpoint, settings.concurrency) as model:
        yield Adapter(spec, settings, endpoint, model)


def _messages(prompt: Prompt) -> list[ModelMessage]:
    # Providers refuse an empty turn, which is what the repair of an empty reply would hold.
    return [
        ModelResponse([TextPart(turn.text if turn.text.strip() else "(no reply)")])
        if isinstance(turn, Reply)
        else ModelRequest([UserPromptPart(str(turn))], instructions=prompt.system or None)
        for turn in prompt.turns
    ]
