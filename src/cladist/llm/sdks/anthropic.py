"""Anthropic."""

from typing import Any

from anthropic import AsyncAnthropic, omit
from anthropic.types.beta import BetaMessage, BetaUsage
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
from pydantic_ai.providers.anthropic import AnthropicProvider

from cladist.llm.sdks import Wiring, claude_output_limit

_LAST_VERSION_WITH_TEMPERATURE = "2023-06-01"


class _Model(AnthropicModel):
    """Keeps a paid reply that a gateway sent without its usage."""

    def _process_response(self, response: BetaMessage, *args: Any, **kwargs: Any) -> ModelResponse:
        response.usage = response.usage or BetaUsage(input_tokens=0, output_tokens=0)
        return super()._process_response(response, *args, **kwargs)


def build(wiring: Wiring) -> Model:
    headers = wiring.header_overrides("ANTHROPIC_CUSTOM_HEADERS", omit)
    if wiring.spec.temperature is not None:
        headers["anthropic-version"] = _LAST_VERSION_WITH_TEMPERATURE
    client = AsyncAnthropic(
        base_url=wiring.endpoint.url,
        api_key=wiring.key,
        http_client=wiring.http,
        timeout=wiring.http.timeout,
        max_retries=0,
        default_headers=headers,
    )
    provider = AnthropicProvider(anthropic_client=client)
    options = claude_output_limit(provider.model_profile(wiring.spec.model)) | wiring.options()
    options |= AnthropicModelSettings(anthropic_cache_instructions=True)
    return _Model(wiring.spec.model, provider=provider, settings=options)
