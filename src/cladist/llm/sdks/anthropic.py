"""Anthropic."""

from typing import Any

from anthropic import AsyncAnthropic, omit
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
from pydantic_ai.providers.anthropic import AnthropicProvider

from cladist.llm.sdks import NO_KEY, Wiring, claude_output_limit


def build(wiring: Wiring) -> Model:
    key = wiring.endpoint.key or NO_KEY
    headers: dict[str, Any] = {
        name: key if name.lower() == "x-api-key" else omit
        for name in wiring.unwanted_headers("ANTHROPIC_CUSTOM_HEADERS")
    }
    client = AsyncAnthropic(
        base_url=wiring.endpoint.url,
        api_key=key,
        http_client=wiring.http,
        timeout=wiring.http.timeout,
        max_retries=0,
        default_headers=headers,
    )
    provider = AnthropicProvider(anthropic_client=client)
    options = claude_output_limit(provider.model_profile(wiring.spec.model)) | wiring.options()
    return AnthropicModel(
        wiring.spec.model,
        provider=provider,
        settings=AnthropicModelSettings(**options, anthropic_cache_instructions=True),
    )
