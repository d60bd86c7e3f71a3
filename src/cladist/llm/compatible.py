"""One try at a server that speaks OpenAI's chat completions.

Such servers are the ones that take hundreds of calls at once, and they need no login, so this goes
without an SDK, which would cost more than all the rest of a candidate's way to the model.
"""

import json
import os
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from cladist.core.models import Prompt, Reply
from cladist.core.settings import Settings
from cladist.core.settings.models import ModelSpec
from cladist.llm.faults import (
    MISSHAPEN,
    SAFETY_CODES,
    Cause,
    Fault,
    classify,
    http_text,
    unreadable,
)
from cladist.llm.prices import Tokens
from cladist.llm.providers import Endpoint, find_endpoint
from cladist.llm.replies import priced_reply, turns_of
from cladist.llm.transport import custom_headers, http_client

_CAUSES: dict[object, Cause] = {
    401: "key",
    402: "quota",
    403: "key",
    404: "not_found",
    429: "rate_limit",
    "insufficient_quota": "quota",
    "context_length_exceeded": "too_long",
}
_NEVER_SENT = (
    *(httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError),
    *(httpx2.UnsupportedProtocol, httpx2.InvalidURL),
)
_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class Compatible:
    def __init__(self, spec: ModelSpec, settings: Settings, http: httpx2.AsyncClient) -> None:
        self._spec, self._settings, self._http = spec, settings, http
        self._endpoint = endpoint = find_endpoint(spec, settings)
        base, mark, query = str(endpoint.url).partition("?")
        self._url = f"{base.rstrip('/')}/chat/completions{mark}{query}"
        http.headers.update(_headers(spec, endpoint))
        # A name means nothing on such a server. The older max_tokens is what all of them heed.
        given = {
            "model": spec.model,
            "temperature": spec.temperature,
            "max_tokens": spec.max_output_tokens,
            "reasoning_effort": spec.reasoning_effort,
        }
        self._options = {name: value for name, value in given.items() if value is not None}

    async def send(self, prompt: Prompt) -> Reply:
        body = json.dumps(self._options | {"messages": _messages(prompt)})
        try:
            answer = self._read(prompt, await self._http.post(self._url, content=body))
        except (httpx2.RequestError, httpx2.InvalidURL) as error:
            cause: Cause = "unreachable" if isinstance(error, _NEVER_SENT) else "cut_off"
            answer = Fault(str(error) or type(error).__name__, cause)
        except MISSHAPEN as error:
            answer = Fault(unreadable(error))
        if isinstance(answer, Fault):
            raise classify(answer, self._spec, self._endpoint)
        return answer

    def _read(self, prompt: Prompt, response: httpx2.Response) -> Reply | Fault:
        body: Any = response.text
        with suppress(ValueError):  # an error page
            body = json.loads(body)
        error = body.get("error") if isinstance(body, dict) else None
        code = str(error.get("code") or error.get("type")) if isinstance(error, dict) else ""
        if code in SAFETY_CODES:
            body = {"choices": [{"finish_reason": "content_filter"}]}
        elif not response.is_success or (error and not body.get("choices")):
            return _fault(response, body, code)
        choice: dict[str, Any] = next(iter(body["choices"]), {})
        text = _text((choice.get("message") or {}).get("content"))
        finish, tokens = choice.get("finish_reason"), _tokens(body.get("usage") or {})
        return priced_reply(self._spec, self._settings, prompt, text, finish, tokens)


@asynccontextmanager
async def open_compatible(spec: ModelSpec, settings: Settings) -> AsyncIterator[Compatible]:
    async with http_client(spec) as http:
        yield Compatible(spec, settings, http)


def _headers(spec: ModelSpec, endpoint: Endpoint) -> httpx2.Headers:
    key = endpoint.key or "none"
    headers = httpx2.Headers({"Content-Type": "application/json", "Authorization": f"Bearer {key}"})
    if spec.provider == "openai" and not endpoint.from_settings:  # these go with OPENAI_BASE_URL
        headers.update({name: os.environ[it] for name, it in _ACCOUNT.items() if os.getenv(it)})
        headers.update(custom_headers("OPENAI_CUSTOM_HEADERS"))
    return headers


def _messages(prompt: Prompt) -> list[dict[str, str]]:
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    return system + [
        {"role": "assistant" if index % 2 else "user", "content": turn}
        for index, turn in enumerate(turns_of(prompt))
    ]


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content or () if part.get("type") == "text")


def _tokens(usage: Mapping[str, Any]) -> Tokens:
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    counts = usage.get("prompt_tokens"), usage.get("completion_tokens"), cached
    return Tokens(*(max(0, int(count or 0)) for count in counts))


def _fault(response: httpx2.Response, body: object, code: str) -> Fault:
    status: int | None = response.status_code
    if response.is_success:  # a gateway has put its upstream's error into the body
        status = int(code) if code.isdecimal() else None
    text = http_text(status or response.status_code, body)
    cause = _CAUSES.get(code) or _CAUSES.get(status)
    return Fault(text, cause, status, _wait_s(response.headers.get("Retry-After", "")))


def _wait_s(retry_after: str) -> float | None:
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None
