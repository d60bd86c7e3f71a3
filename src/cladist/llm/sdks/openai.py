"""OpenAI, and all that speak its dialect."""

import json
import os
import secrets
from typing import Any, cast

from openai import AsyncAzureOpenAI, AsyncOpenAI, omit
from openai.types.chat import ChatCompletion, ChatCompletionMessageFunctionToolCall
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIChatModelSettings, OpenAIResponsesModel
from pydantic_ai.models.openai._errors import status_error
from pydantic_ai.models.openrouter import OpenRouterModel, OpenRouterModelSettings
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.azure import AzureProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openrouter import OpenRouterProvider

from cladist.llm.providers import is_openai
from cladist.llm.sdks import ClientConfig

# By default pydantic-ai cuts <think> sections out of a reply, even from the middle of its code.
_VERBATIM = OpenAIModelProfile(thinking_tags=("\0<", ">\0"))
_STATUSES = {
    "invalid_api_key": 401,
    "authentication_error": 401,
    "model_not_found": 404,
    "insufficient_quota": 429,
    "rate_limit_exceeded": 429,
    "rate_limit_error": 429,
    "context_length_exceeded": 400,
    "invalid_request_error": 400,
}


class _CompatibleModel(OpenAIChatModel):
    """Keeps a paid reply whose server left out fields that say nothing to us."""

    def validate_completion(self, response: ChatCompletion) -> Any:
        if not response.choices and (error := getattr(response, "error", None)):
            raise _error_in_body(self.model_name, error)
        response.id, response.object, response.model = "", "chat.completion", self.model_name
        _mend_tool_calls(response)
        for choice in response.choices or ():
            choice.index, choice.message.role = 0, "assistant"
        if usage := response.usage:
            usage.prompt_tokens = int(usage.prompt_tokens or 0)  # it may come as text
            # Some gateways count reasoning only in the total.
            beyond_prompt = int(usage.total_tokens or 0) - usage.prompt_tokens
            usage.completion_tokens = max(int(usage.completion_tokens or 0), beyond_prompt)
            usage.total_tokens = usage.prompt_tokens + usage.completion_tokens
        return super().validate_completion(response)


class _RoutedModel(OpenRouterModel):
    def validate_completion(self, response: ChatCompletion) -> Any:
        _mend_tool_calls(response)
        return super().validate_completion(response)


def _mend_tool_calls(response: ChatCompletion) -> None:
    """Give each call the standard shape. What is still wrong with it, its tool tells the model."""
    for choice in response.choices or ():
        if choice.message is None or choice.message.tool_calls is None:
            continue
        given = choice.message.model_dump(warnings=False, exclude_none=True)["tool_calls"]
        calls: dict[str, Any] = {}
        for each in filter(None, given if isinstance(given, list) else [given]):
            call = each if isinstance(each, dict) else {}
            function = call["function"] if isinstance(call.get("function"), dict) else call
            arguments, id = function.get("arguments", {}), str(call.get("id", ""))
            if not id or id in calls:
                id = secrets.token_hex(5)[:9]  # Mistral's templates want nine letters or digits.
            function = {
                "name": str(function.get("name") or "unnamed"),
                "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
            }
            mended: dict[str, Any] = call | {"id": id, "type": "function", "function": function}
            calls[id] = ChatCompletionMessageFunctionToolCall.model_construct(**mended)
        choice.message.tool_calls = list(calls.values())


def _error_in_body(model_name: str, error: object) -> ModelHTTPError:
    """Read an upstream error that a gateway passed on inside a 200."""
    fields = error if isinstance(error, dict) else {"message": error}
    given = [str(fields.get(name)) for name in ("code", "status", "status_code", "type")]
    statuses = [int(it) if it.isdecimal() else _STATUSES.get(it, 0) for it in given]
    return status_error(
        model_name,
        "openai",
        status_code=next((status for status in statuses if 400 <= status < 600), 502),
        body=fields,
        code=given[0],
        error_type=given[3],
        message=str(fields.get("message")),
    )


def build(config: ClientConfig) -> Model:
    name, provider, url = config.spec.target, config.spec.provider, config.endpoint.url
    if provider == "azure":
        return _azure(config)
    client = AsyncOpenAI(base_url=url, **_client_arguments(config))
    if provider == "openrouter":
        options = cast(OpenRouterModelSettings, config.options())
        if (effort := config.spec.reasoning_effort) in ("minimal", "xhigh"):
            # OpenRouter accepts these two, which pydantic-ai would round to low and high.
            options["openrouter_reasoning"] = {"effort": effort, "enabled": True}
        return _RoutedModel(
            name,
            provider=OpenRouterProvider(openai_client=client),
            profile=_VERBATIM,
            settings=options,
        )
    openai = OpenAIProvider(openai_client=client)
    if is_openai(url):
        # Some of OpenAI's models answer only here. Unless told not to, it keeps each prompt
        # and reply for 30 days or more.
        stateless = _options(config) | OpenAIChatModelSettings(openai_store=False)
        return OpenAIResponsesModel(name, provider=openai, settings=stateless)
    # A name means nothing on such a server, so nothing is inferred from it. The older
    # max_tokens is the limit that all of them heed.
    plain = OpenAIModelProfile(**_VERBATIM, openai_chat_supports_max_completion_tokens=False)
    return _CompatibleModel(
        name, provider=openai, profile=lambda _: plain, settings=_options(config)
    )


def _azure(config: ClientConfig) -> Model:
    url = str(config.endpoint.url).rstrip("/")
    version = os.environ.get("OPENAI_API_VERSION")
    arguments = _client_arguments(config)
    if version and not url.endswith("/v1"):
        dated = AsyncAzureOpenAI(azure_endpoint=url, api_version=version, **arguments)
        provider = AzureProvider(openai_client=dated)
    else:
        client = AsyncOpenAI(
            base_url=url if url.endswith("/v1") else f"{url}/openai/v1", **arguments
        )
        provider = AzureProvider(openai_client=cast(AsyncAzureOpenAI, client))
    return _CompatibleModel(
        config.spec.target, provider=provider, profile=_VERBATIM, settings=_options(config)
    )


def _client_arguments(config: ClientConfig) -> dict[str, Any]:
    headers = config.header_overrides("OPENAI_CUSTOM_HEADERS", omit)
    if config.spec.provider != "openai" or config.endpoint.from_settings:
        headers |= {"OpenAI-Organization": omit, "OpenAI-Project": omit}
    return {
        "api_key": config.key,
        "http_client": config.http,
        "timeout": config.http.timeout,
        "max_retries": 0,
        "default_headers": headers,
    }


def _options(config: ClientConfig) -> OpenAIChatModelSettings:
    options = cast(OpenAIChatModelSettings, config.options())
    if effort := config.spec.reasoning_effort:
        # The portable form is dropped for a name that pydantic-ai does not know.
        del options["thinking"]
        options["openai_reasoning_effort"] = effort
    return options
