"""Telling a provider's errors apart: wait, or stop and say the cure."""

import re
import ssl
from collections.abc import Mapping
from typing import Literal

from pydantic_ai import exceptions as errors

from cladist.core.errors import ModelOutage, ModelRefused, PromptTooLong, ToolsRefused
from cladist.core.models import Prompt, ToolResult
from cladist.core.settings.models import ModelSpec
from cladist.llm.providers import Endpoint
from cladist.llm.retry import ToolsDoubted, TransientError

_SAFETY_CODES = {
    "bio_policy",
    "content_filter",
    "content_policy_violation",
    "cyber_policy",
    "invalid_prompt",
    "misalignment_policy_violation",
}
# Anthropic and Bedrock give no code for a reply that they filtered.
_FILTERED = re.compile(r"content filtering polic", re.IGNORECASE)
_OUTPUT_LIMIT = re.compile(r"max(imum)?[ _]?(new|output|completion)?[ _]?tokens", re.IGNORECASE)
_DEPENDS_ON_PROMPT = re.compile(r"context|input|prompt|afford", re.IGNORECASE)
_TOOLS = re.compile(r"\btools?\b|tool_choice|function[ _]call", re.IGNORECASE)
_UNSUPPORTED = re.compile(r"support|requires|not enabled", re.IGNORECASE)
# Ollama, llama.cpp and Groq answer with an error if they cannot parse the model's tool call.
_GARBLED_CALL = re.compile(
    r"(error parsing|failed to parse) tool call|failed to call a function|tool_use_failed",
    re.IGNORECASE,
)
# OpenRouter's 402 while calls in flight hold the whole balance.
_BALANCE_HELD = "openrouter_in_flight_budget"
# A gateway gave up waiting, while the model behind it may have gone on.
_GATEWAY_TIMEOUTS = {504, 524}
# Self-hosted servers word this in ways that pydantic-ai does not know.
_TOO_LONG = re.compile(r"context[ _](length|size|window)|maximum model length", re.IGNORECASE)
# llama.cpp's calls share one context, and all of them fail when together they fill it.
_CROWDED = "Context size has been exceeded"
_WORTH_RETRYING = {408, 409, 424, 425, 429, 499}
_LOGINS = {
    "vertex": "`gcloud auth application-default login`",
    "bedrock": "`aws sso login`, or new AWS credentials",
}
_MESSAGE_CHARS = 400
_SHORTEN = (
    "The prompt is too long for this model. Use --set prompt.max_tokens=N, with N below its "
    "context by enough for a reply."
)


def is_safety_block(error: Exception) -> bool:
    code = error.provider_error_code if isinstance(error, errors.ModelAPIError) else None
    # OpenRouter's moderation answers 403, which for any other cause is about the key.
    flagged = _status(error) == 403 and not isinstance(error, errors.ModelAuthenticationError)
    flagged = flagged and isinstance(error, errors.ModelRequestRejectedError)
    flagged = flagged or bool(_FILTERED.search(str(getattr(error, "body", ""))))
    return isinstance(error, errors.ContentFilterError) or code in _SAFETY_CODES or flagged


def is_garbled_call(error: Exception) -> bool:
    return bool(_GARBLED_CALL.search(str(getattr(error, "body", ""))))


def limit_refusal(error: Exception) -> Literal["always", "with_this_prompt"] | None:
    """Say whether a lower output limit may cure the error, and which calls need one."""
    body, said = str(getattr(error, "body", "")), _message(getattr(error, "body", ""))
    if _status(error) not in (400, 402, 413, 422) or _BALANCE_HELD in body:
        return None
    if _OUTPUT_LIMIT.search(body):
        return "with_this_prompt" if _DEPENDS_ON_PROMPT.search(said) else "always"
    return "with_this_prompt" if _is_too_long(error, body) else None


def classify(
    error: Exception,
    spec: ModelSpec,
    endpoint: Endpoint,
    prompt: Prompt,
    *,
    answered: bool,
    tools_are_new: bool = False,
) -> ModelRefused | ModelOutage | TransientError:
    """Return our form of a failed try, with no key in its message.

    ``answered`` says whether the model has replied before, so that its key was once good.
    ``tools_are_new`` says that the prompt has tools, and none is known to have worked here.
    """
    said, status = _describe(error, endpoint), _status(error)
    retry_after_s = error.retry_after if isinstance(error, errors.ModelAPIError) else None
    if _CROWDED in said or _BALANCE_HELD in str(getattr(error, "body", "")):
        return TransientError(said, "rate_limit", retry_after_s)
    if _refuses_tools(error, said, prompt):
        return ToolsRefused(f"{spec.name} does not take tool calls ({said}).", said)
    if cure := _cure(error, said, spec, endpoint):
        message = f"{spec.name} refused the call ({said}). {cure}"
        may_have_expired = answered or _uses_login(spec, endpoint)
        if isinstance(error, errors.ModelAuthenticationError) and may_have_expired:
            return ModelOutage(message)
        if cure == _SHORTEN:
            return PromptTooLong(message)
        is_suspect = tools_are_new and status in (400, 404, 405, 415, 422)
        return ToolsDoubted(message, said) if is_suspect else ModelRefused(message)
    began = isinstance(error, errors.ModelAPIError) and error.in_stream
    if isinstance(error, errors.ModelRateLimitError):
        return TransientError(said, "rate_limit", retry_after_s, billed=began)
    if isinstance(error, errors.ModelConnectionError) and status is None:
        said = f"no answer from {endpoint.address} ({said})"
        sent = error.phase not in ("pool", "connect")
        return TransientError(said, "failed" if sent else "unreachable", billed=sent)
    billed = began or status is None or status < 300 or status in _GATEWAY_TIMEOUTS
    kind: Literal["tools", "failed"] = (
        "tools" if tools_are_new and status in (500, 501) else "failed"
    )
    return TransientError(said, kind, retry_after_s, billed=billed)


def _cure(error: Exception, said: str, spec: ModelSpec, endpoint: Endpoint) -> str | None:
    """Say what the user must change, or return None if waiting may be enough."""
    status = _status(error)
    if _is_untrusted(error):
        variable = "AWS_CA_BUNDLE" if spec.provider == "bedrock" else "SSL_CERT_FILE"
        return (
            f"The certificate of {endpoint.address} is not trusted. Set {variable} to a file "
            "that holds the certificate of the authority that signed it."
        )
    if isinstance(error, errors.ModelQuotaExceededError):
        return "The account's credit or quota is used up. Add to it, or wait until it renews."
    if isinstance(error, errors.ModelAuthenticationError):
        return _key_cure(spec, endpoint)
    if isinstance(error, errors.ModelNotFoundError):
        return f"Check that {endpoint.address} is the right address, and serves {spec.target!r}."
    if status is not None and 300 <= status < 400:
        return "A redirect is not followed, since it could take the key along. Use the final URL."
    rejected = isinstance(error, errors.ModelRequestRejectedError | errors.UserError)
    if not rejected and (status is None or status >= 500 or status in _WORTH_RETRYING):
        return None
    return _SHORTEN if _is_too_long(error, said) else "Check the model's name and options."


def _is_too_long(error: Exception, said: str) -> bool:
    known = isinstance(error, errors.ModelContextWindowExceededError) or _status(error) == 413
    return known or bool(_TOO_LONG.search(said))


def _refuses_tools(error: Exception, said: str, prompt: Prompt) -> bool:
    has_used_tools = any(isinstance(turn, ToolResult) for turn in prompt.turns)
    if not prompt.tools or has_used_tools or not _TOOLS.search(said) or _is_too_long(error, said):
        return False
    rejected = _status(error) in (400, 404, 422) or isinstance(error, errors.UserError)
    return rejected or (_status(error) in (500, 501) and bool(_UNSUPPORTED.search(said)))


def _is_untrusted(error: BaseException | None) -> bool:
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def _key_cure(spec: ModelSpec, endpoint: Endpoint) -> str:
    if endpoint.key_env:
        return f"Set {endpoint.key_env} to a valid key that may use this model."
    if _uses_login(spec, endpoint):
        return f"Log in again ({_LOGINS[spec.provider]}), with an account that may use this model."
    return (
        f"No key was sent to {endpoint.address}. Name the variable that holds its key, "
        f"as in --model name={spec.name},key_env=VARIABLE."
    )


def _uses_login(spec: ModelSpec, endpoint: Endpoint) -> bool:
    return spec.provider in _LOGINS and endpoint.uses_login


def _status(error: Exception) -> int | None:
    if isinstance(error, errors.ModelHTTPError):
        return error.status_code
    # A redirect's status is only on the SDK's own error.
    status = getattr(error.__cause__, "status_code", getattr(error.__cause__, "code", None))
    return status if isinstance(status, int) else None


def _describe(error: Exception, endpoint: Endpoint) -> str:
    text = getattr(error, "message", str(error))
    if isinstance(error, errors.ModelHTTPError):
        text = f"HTTP {error.status_code}: {_message(error.body)}"
    elif not isinstance(error, errors.AgentRunError | errors.UserError):
        text = f"an answer that cannot be read, {type(error).__name__}: {text}"
    if endpoint.key:
        text = text.replace(endpoint.key, "[key]")
    return " ".join(text.split())[:_MESSAGE_CHARS].rstrip(".: ")


def _message(body: object) -> str:
    if isinstance(body, Mapping):
        for name in ("error", "Error", "message", "Message", "detail"):
            if body.get(name):
                return _message(body[name])
    return str(body or "")
