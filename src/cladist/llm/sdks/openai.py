"""OpenAI, and all that speak its dialect."""

import os
from typing import Any, cast

from openai import AsyncAzureOpenAI, AsyncOpenAI, omit
from openai.types.chat import ChatCompletion
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIChatModelSettings, OpenAIResponsesModel
from pydantic_ai.models.openrouter import OpenRouterModel, OpenRouterModelSettings
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.azure import AzureProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openrouter import OpenRouterProvider

from cladist.llm.providers import PROVIDERS
from cladist.llm.sdks import Wiring

# By default pydantic-ai cuts <think> sections out of a reply, even from the middle of its code.
_VERBATIM = OpenAIModelProfile(thinking_tags=("\0<", ">\0"))


class _CompatibleModel(OpenAIChatModel):
    """Keeps a paid reply whose server left out fields that say nothing to us."""

    def validate_completion(self, response: ChatCompletion) -> Any:
        response.id, response.object, response.model = "", "chat.completion", self.model_name
        for choice in response.choices or ():
            choice.index, choice.message.role = 0, "assistant"
        if usage := response.usage:
            usage.prompt_tokens = usage.prompt_tokens or 0
            usage.completion_tokens = usage.completion_tokens or 0
            usage.total_tokens = usage.prompt_tokens + usage.completion_tokens
        return super().validate_completion(response)


def build(wiring: Wiring) -> Model:
    name, provider, url = wiring.spec.model, wiring.spec.provider, wiring.endpoint.url
    if provider == "azure":
        return _azure(wiring)
    client = AsyncOpenAI(base_url=url, **_client_arguments(wiring))
    if provider == "openrouter":
        return OpenRouterModel(
            name,
            provider=OpenRouterProvider(openai_client=client),
            profile=_VERBATIM,
            settings=wiring.options() | OpenRouterModelSettings(openrouter_cache_instructions=True),
        )
    openai = OpenAIProvider(openai_client=client)
    if url == PROVIDERS["openai"].url:
        # Some of OpenAI's models answer only here.
        return OpenAIResponsesModel(name, provider=openai, settings=_options(wiring))
    # A name means nothing on such a server, so nothing is inferred from it. The older
    # max_tokens is the limit that all of them heed.
    plain = OpenAIModelProfile(**_VERBATIM, openai_chat_supports_max_completion_tokens=False)
    return _CompatibleModel(
        name, provider=openai, profile=lambda _: plain, settings=_options(wiring)
    )


def _azure(wiring: Wiring) -> Model:
    url = str(wiring.endpoint.url).rstrip("/")
    version = os.environ.get("OPENAI_API_VERSION")
    arguments = _client_arguments(wiring)
    if version and not url.endswith("/v1"):
        dated = AsyncAzureOpenAI(azure_endpoint=url, api_version=version, **arguments)
        provider = AzureProvider(openai_client=dated)
    else:
        client = AsyncOpenAI(
            base_url=url if url.endswith("/v1") else f"{url}/openai/v1", **arguments
        )
        provider = AzureProvider(openai_client=cast(AsyncAzureOpenAI, client))
    return OpenAIChatModel(
        wiring.spec.model, provider=provider, profile=_VERBATIM, settings=_options(wiring)
    )


def _client_arguments(wiring: Wiring) -> dict[str, Any]:
    headers = wiring.header_overrides("OPENAI_CUSTOM_HEADERS", omit)
    if wiring.spec.provider != "openai" or wiring.endpoint.from_settings:
        headers |= {"OpenAI-Organization": omit, "OpenAI-Project": omit}
    return {
        "api_key": wiring.key,
        "http_client": wiring.http,
        "timeout": wiring.http.timeout,
        "max_retries": 0,
        "default_headers": headers,
    }


def _options(wiring: Wiring) -> OpenAIChatModelSettings:
    options = cast(OpenAIChatModelSettings, wiring.options())
    if effort := wiring.spec.reasoning_effort:
        # The portable form is dropped for a name that pydantic-ai does not know.
        del options["thinking"]
        options["openai_reasoning_effort"] = effort
    return options
