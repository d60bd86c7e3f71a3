"""How each provider words a reply and an error."""

from collections.abc import Callable
from dataclasses import dataclass

import pytest

from cladist.core.models import Reply
from tests.llm.server import Response, chat_completion


def responses_body(reply):
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    cut = {"length": "max_output_tokens", "filtered": "content_filter"}.get(reply.finish)
    return {
        "id": "1",
        "object": "response",
        "created_at": 1,
        "model": "gpt-4.1",
        "status": "incomplete" if cut else "completed",
        "incomplete_details": cut and {"reason": cut},
        "output": [message | {"content": [part]}] if reply.text else [],
        "usage": {
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
            "input_tokens_details": {"cached_tokens": reply.cached_tokens},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def openrouter_body(reply):
    return chat_completion(reply) | {"provider": "OpenAI"}


def anthropic_body(reply):
    reasons = {"stop": "end_turn", "length": "max_tokens", "filtered": "refusal"}
    return {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-4-5",
        "content": [{"type": "text", "text": reply.text}] if reply.text else [],
        "stop_reason": reasons[reply.finish],
        "usage": {
            "input_tokens": reply.input_tokens - reply.cached_tokens,
            "cache_read_input_tokens": reply.cached_tokens,
            "output_tokens": reply.output_tokens,
        },
    }


def google_body(reply):
    reasons = {"stop": "STOP", "length": "MAX_TOKENS", "filtered": "SAFETY"}
    content = {"content": {"role": "model", "parts": [{"text": reply.text}]}} if reply.text else {}
    return {
        "candidates": [content | {"finishReason": reasons[reply.finish]}],
        "usageMetadata": {
            "promptTokenCount": reply.input_tokens,
            "cachedContentTokenCount": reply.cached_tokens,
            "candidatesTokenCount": reply.output_tokens,
        },
    }


def bedrock_body(reply):
    reasons = {"stop": "end_turn", "length": "max_tokens", "filtered": "guardrail_intervened"}
    content = [{"text": reply.text}] if reply.text else []
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": reasons[reply.finish],
        "usage": {
            "inputTokens": reply.input_tokens - reply.cached_tokens,
            "cacheReadInputTokens": reply.cached_tokens,
            "outputTokens": reply.output_tokens,
            "totalTokens": reply.input_tokens + reply.output_tokens,
        },
    }


def plain_error(status, message):
    return Response(status, {"error": {"code": status, "message": message}})


def bedrock_error(status, message):
    kinds = {429: "ThrottlingException", 400: "ValidationException"}
    headers = {"x-amzn-ErrorType": kinds[status]} if status in kinds else {}
    return Response(status, {"message": message}, headers)


@dataclass(frozen=True)
class Dialect:
    name: str
    key_env: str
    key_header: str
    url_env: str
    body: Callable
    price_list: str | None
    error: Callable = plain_error

    def ok(self, reply):
        return Response(200, self.body(reply))


BEARER = "authorization"
DIALECTS = {
    "openai": Dialect("openai:gpt-4.1", "OPENAI_API_KEY", BEARER, "", responses_body, "openai"),
    "compatible": Dialect(
        "openai:gpt-4.1", "OPENAI_API_KEY", BEARER, "OPENAI_BASE_URL", chat_completion, None
    ),
    "azure": Dialect(
        "azure:gpt-4.1",
        "AZURE_OPENAI_API_KEY",
        BEARER,
        "AZURE_OPENAI_ENDPOINT",
        chat_completion,
        "azure",
    ),
    "openrouter": Dialect(
        "openrouter:openai/gpt-4.1",
        "OPENROUTER_API_KEY",
        BEARER,
        "OPENROUTER_BASE_URL",
        openrouter_body,
        "openrouter",
    ),
    "ollama": Dialect("ollama:gpt-4.1", "", "", "OLLAMA_BASE_URL", chat_completion, None),
    "anthropic": Dialect(
        "anthropic:claude-sonnet-4-5",
        "ANTHROPIC_API_KEY",
        BEARER,
        "ANTHROPIC_BASE_URL",
        anthropic_body,
        "anthropic",
    ),
    "gemini": Dialect(
        "gemini:gemini-2.5-pro",
        "GEMINI_API_KEY",
        "x-goog-api-key",
        "GOOGLE_GEMINI_BASE_URL",
        google_body,
        "google",
    ),
    "vertex": Dialect(
        "vertex:gemini-2.5-pro,key_env=VERTEX_KEY",
        "VERTEX_KEY",
        "x-goog-api-key",
        "GOOGLE_VERTEX_BASE_URL",
        google_body,
        "google",
    ),
    "bedrock": Dialect(
        "bedrock:global.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "AWS_BEARER_TOKEN_BEDROCK",
        BEARER,
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        bedrock_body,
        "aws",
        bedrock_error,
    ),
}

GOOD = Reply("an édit", "stop", input_tokens=1000, output_tokens=200, cached_tokens=600)


def only(*names):
    return pytest.mark.parametrize("dialect", names, indirect=True)
