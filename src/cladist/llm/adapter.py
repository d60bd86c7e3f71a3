"""One try at a provider's API, through pydantic-ai."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import AgentRunError, ModelEmptyResponseError, UserError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from cladist.core.models import Prompt, Quote, Reply
from cladist.core.settings import Settings
from cladist.core.settings.models import ModelSpec
from cladist.llm import faults, messages
from cladist.llm.output_limit import generous_limit, limit_options, next_lower_limit
from cladist.llm.prices import Pricing, TokenCounts, most_tokens
from cladist.llm.providers import Endpoint, find_endpoint, is_self_hosted
from cladist.llm.retry import PromptTruncated
from cladist.llm.sdks import connect
from cladist.llm.truncation import TruncationCheck

_FINISHES: dict[str | None, Literal["stop", "length", "filtered"]] = {
    "length": "length",
    "error": "length",  # It broke off, so its text may be half an edit.
    "content_filter": "filtered",
}
# Reasons of vLLM, DeepSeek and Mistral for half a reply, which pydantic-ai takes for a whole one.
_BROKEN_OFF = ("abort", "error", "insufficient_system_resource", "model_length")
# The SDKs do not check a body's shape, and trip over JSON that is not a reply.
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)
# Claude must be given a limit, and Bedrock's own default is as low as 4,096 tokens.
_ALWAYS_LIMITED = ("anthropic", "bedrock")


class ApiSender:
    """A ``Sender`` for a provider's API."""

    def __init__(self, spec: ModelSpec, settings: Settings, endpoint: Endpoint, model: Model):
        self._spec = spec
        self._endpoint = endpoint
        self._model = model
        self._pricing = Pricing(spec, settings)
        self._output_tokens = generous_limit(spec, model.profile)
        self._answered = self._has_conversed = False
        self._truncation = None
        self.takes_tools = model.profile.get("supports_tools", True)
        self.context_tokens = self._pricing.context_tokens
        if is_self_hosted(spec, endpoint):
            self._truncation = TruncationCheck(any_round_size=spec.provider == "ollama")
        else:
            self.context_tokens = model.profile.get("context_window") or self.context_tokens

    def quote(self, prompt: Prompt) -> Quote | None:
        return self._pricing.quote(most_tokens(prompt), self._output_tokens)

    async def send(self, prompt: Prompt, output_tokens: int | None) -> Reply:
        replies = sum(isinstance(turn, Reply) for turn in prompt.turns)
        try:
            response = await self._request(prompt, output_tokens)
        except ModelEmptyResponseError:
            response = ModelResponse([])
        except (AgentRunError, UserError, *_MISSHAPEN) as error:
            if faults.is_safety_block(error):
                response = ModelResponse([], finish_reason="content_filter")
            elif faults.is_garbled_call(error):  # The model's fault, which costs it the attempt.
                response = ModelResponse([])
            else:
                # The original error may quote the key, so it is not chained.
                raise faults.classify(
                    error,
                    self._spec,
                    self._endpoint,
                    prompt,
                    answered=self._answered,
                    tools_are_new=bool(prompt.tools) and replies < 2 and not self._has_conversed,
                ) from None
        self._answered = True
        # Some servers take tools, and refuse only the message that brings their results.
        self._has_conversed |= bool(prompt.tools and replies)
        read = response.usage.input_tokens
        if self._truncation and self._truncation.is_truncated(prompt, read):
            raise PromptTruncated(
                f"{self._spec.name} read only {read:,} tokens of the prompt, because its server's "
                "context is that small. Give the server a larger context (for Ollama, start it "
                "with OLLAMA_CONTEXT_LENGTH=32768), or use --set prompt.max_tokens=N, with N "
                "below the context by enough for a reply."
            )
        return self._reply(prompt, response)

    async def _request(self, prompt: Prompt, output_tokens: int | None) -> ModelResponse:
        """Make the request, with a lower output limit for as long as the server refuses it."""
        # Only an agent sends its conversation again, so only there does caching it pay.
        options = ModelSettings(cache={"messages": bool(prompt.tools)})
        limit = None
        if output_tokens or self._spec.max_output_tokens or self._spec.provider in _ALWAYS_LIMITED:
            limit = min(output_tokens or self._output_tokens, self._output_tokens)
        if output_tokens and self._spec.provider == "openrouter":
            options |= self._price_ceiling(prompt)
        model_maximum = self._output_tokens
        while True:
            if limit:
                options |= limit_options(limit, self._spec, self._model.profile)
            try:
                response = await model_request(
                    self._model,
                    messages.to_messages(prompt),
                    model_settings=options,
                    model_request_parameters=messages.to_parameters(prompt),
                    instrument=False,
                )
            except AgentRunError as error:
                refusal = faults.limit_refusal(error)
                limit = next_lower_limit(limit) if limit and refusal else None
                if limit is None:
                    raise
                if refusal == "always":
                    model_maximum = limit
            else:
                self._output_tokens = min(self._output_tokens, model_maximum)
                return response

    def _price_ceiling(self, prompt: Prompt) -> ModelSettings:
        """Keep OpenRouter from choosing a host that charges more than the quote allows."""
        quote = self.quote(prompt)
        if quote is None or self._spec.input_price is not None:
            return {}
        ceiling = {
            "prompt": quote.prompt_usd / most_tokens(prompt) * 1e6,
            "completion": quote.output_token_usd * 1e6,
        }
        return {"extra_body": {"provider": {"max_price": ceiling}}}

    def _reply(self, prompt: Prompt, response: ModelResponse) -> Reply:
        text, calls = messages.text_of(response), messages.tool_calls_of(response)
        usage, details = response.usage, response.provider_details or {}
        tokens = TokenCounts(
            max(usage.input_tokens, usage.cache_read_tokens + usage.cache_write_tokens),
            usage.output_tokens,
            usage.cache_read_tokens,
            usage.cache_write_tokens,
        )
        if not (tokens.input or tokens.output):
            tokens = TokenCounts.estimate(prompt.text, text + "".join(c.arguments for c in calls))
        billed_usd = None if usage.cost is None else float(usage.cost)
        broken_off = details.get("finish_reason") in _BROKEN_OFF
        return Reply(
            text,
            "length" if broken_off else _FINISHES.get(response.finish_reason, "stop"),
            tokens.input,
            tokens.output,
            tokens.cache_read,
            self._pricing.cost_usd(tokens, billed_usd, details.get("service_tier")),
            calls,
            messages.serialize(response) if prompt.tools else None,
        )


@asynccontextmanager
async def open_api(spec: ModelSpec, settings: Settings) -> AsyncIterator[ApiSender]:
    endpoint = find_endpoint(spec, settings)
    async with connect(spec, endpoint, settings.concurrency) as model:
        yield ApiSender(spec, settings, endpoint, model)
