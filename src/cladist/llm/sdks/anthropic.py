"""Anthropic."""

from collections.abc import AsyncIterator
from typing import Any

from anthropic import AsyncAnthropic, omit
from anthropic.types.beta import (
    BetaMessage,
    BetaMessageDeltaUsage,
    BetaRawMessageStartEvent,
    BetaUsage,
)
from pydantic_ai.exceptions import ModelConnectionError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from cladist.llm.sdks import ClientConfig

_LAST_VERSION_WITH_TEMPERATURE = "2023-06-01"
# The SDK's own rule, which it applies only with its default timeout.
_LONGEST_UNSTREAMED_TOKENS = 21_333


class _CheckedStream:
    """Passes a stream's events on. pydantic-ai would take half a stream for a whole reply."""

    def __init__(self, model_name: str, events: Any) -> None:
        self._model_name = model_name
        self._events = events
        self.source = events.source

    async def peek(self) -> Any:
        if not isinstance(first := await self._events.peek(), BetaRawMessageStartEvent):
            raise ModelConnectionError(self._model_name, "the stream had no reply", phase="read")
        return first

    async def __aiter__(self) -> AsyncIterator[Any]:
        finished = False
        async for event in self._events:
            if event.type == "message_start":
                event.message.usage = event.message.usage or _no_usage()
            elif event.type == "message_delta":
                event.usage, finished = event.usage or BetaMessageDeltaUsage(output_tokens=0), True
            yield event
        if not finished:
            raise ModelConnectionError(self._model_name, "the stream broke off", phase="read")


def _no_usage() -> BetaUsage:
    return BetaUsage(input_tokens=0, output_tokens=0)


class _ClaudeModel(AnthropicModel):
    """Streams long calls, and keeps a paid reply that a gateway sent without its usage."""

    async def _create_message(
        self, client: Any, messages: Any, settings: Any, prepared: Any, stream: bool, *rest: Any
    ) -> Any:
        stream = prepared.max_tokens > _LONGEST_UNSTREAMED_TOKENS
        answer = await super()._create_message(client, messages, settings, prepared, stream, *rest)
        return _CheckedStream(self.model_name, answer) if stream else answer

    def _process_response(self, response: BetaMessage, *args: Any, **kwargs: Any) -> ModelResponse:
        response.usage = response.usage or _no_usage()
        return super()._process_response(response, *args, **kwargs)


def build(config: ClientConfig) -> Model:
    headers = config.header_overrides("ANTHROPIC_CUSTOM_HEADERS", omit)
    if config.spec.temperature is not None:
        headers["anthropic-version"] = _LAST_VERSION_WITH_TEMPERATURE
    client = AsyncAnthropic(
        base_url=config.endpoint.url,
        api_key=config.key,
        http_client=config.http,
        timeout=config.http.timeout,
        max_retries=0,
        default_headers=headers,
    )
    provider = AnthropicProvider(anthropic_client=client)
    return _ClaudeModel(config.spec.target, provider=provider, settings=config.options())
