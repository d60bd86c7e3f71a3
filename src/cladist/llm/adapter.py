"""One try at a provider's API, through pydantic-ai."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request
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
from cladist.llm.sdks import connect

_CAUSES: dict[type[Exception], Cause] = {
    errors.ModelQuotaExceededError: "quota",
    errors.ModelAuthenticationError: "key",
    errors.ModelNotFoundError: "not_found",
    errors.ModelContextWindowExceededError: "too_long",
    errors.ModelRequestRejectedError: "rejected",
    errors.UserError: "rejected",
    errors.ModelRateLimitError: "rate_limit",
}


@dataclass(frozen=True, slots=True)
class Adapter:
    spec: ModelSpec
    settings: Settings
    endpoint: Endpoint
    model: Model

    async def send(self, prompt: Prompt) -> Reply:
        try:
            response = await model_request(self.model, _messages(prompt), instrument=False)
        except errors.ModelEmptyResponseError:
            response = ModelResponse([])
        except (errors.AgentRunError, errors.UserError, *MISSHAPEN) as error:
            if not _is_safety_block(error):
                # The original error may quote the key, so it is not chained.
                raise classify(_fault(error), self.spec, self.endpoint) from None
            response = ModelResponse([], finish_reason="content_filter")
        return self._reply(prompt, response)

    def _reply(self, prompt: Prompt, response: ModelResponse) -> Reply:
        text = "".join(part.content for part in response.parts if isinstance(part, TextPart))
        usage, finish = response.usage, response.finish_reason
        cached = usage.cache_read_tokens, usage.cache_write_tokens
        tokens = Tokens(usage.input_tokens, usage.output_tokens, *cached)
        billed_usd = None if usage.cost is None else float(usage.cost)
        return priced_reply(self.spec, self.settings, prompt, text, finish, tokens, billed_usd)


@asynccontextmanager
async def open_adapter(spec: ModelSpec, settings: Settings) -> AsyncIterator[Adapter]:
    endpoint = find_endpoint(spec, settings)
    async with connect(spec, endpoint, settings.concurrency) as model:
        yield Adapter(spec, settings, endpoint, model)


def _messages(prompt: Prompt) -> list[ModelMessage]:
    return [
        ModelResponse([TextPart(turn)])
        if index % 2
        else ModelRequest([UserPromptPart(turn)], instructions=prompt.system or None)
        for index, turn in enumerate(turns_of(prompt))
    ]


def _is_safety_block(error: Exception) -> bool:
    code = error.provider_error_code if isinstance(error, errors.ModelAPIError) else None
    return isinstance(error, errors.ContentFilterError) or code in SAFETY_CODES


def _fault(error: Exception) -> Fault:
    cause = next((cause for kind, cause in _CAUSES.items() if isinstance(error, kind)), None)
    # A redirect's status is only on the SDK's own error.
    status = getattr(error.__cause__, "status_code", getattr(error.__cause__, "code", None))
    status = status if isinstance(status, int) else None
    text = getattr(error, "message", str(error))
    if isinstance(error, errors.ModelHTTPError):
        status, text = error.status_code, http_text(error.status_code, error.body)
    elif isinstance(error, errors.ModelConnectionError) and status is None:
        cause = "cut_off" if error.phase in ("write", "read") else "unreachable"
    elif not isinstance(error, errors.AgentRunError | errors.UserError):
        text = unreadable(error)
    retry_after_s = error.retry_after if isinstance(error, errors.ModelAPIError) else None
    return Fault(text, cause, status, retry_after_s)
