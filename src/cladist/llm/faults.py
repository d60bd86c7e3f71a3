"""Telling a provider's errors apart: wait, or stop and say the cure."""

import re
from collections.abc import Mapping

from pydantic_ai import exceptions as errors

from cladist.core.errors import ModelRefused, PromptTooLong
from cladist.core.settings.models import ModelSpec
from cladist.llm.providers import Endpoint
from cladist.llm.retry import Transient

_SAFETY_CODES = {
    "bio_policy",
    "content_filter",
    "content_policy_violation",
    "cyber_policy",
    "invalid_prompt",
    "misalignment_policy_violation",
}
# Self-hosted servers word this in ways that pydantic-ai does not know.
_TOO_LONG = re.compile(r"context[ _](length|size|window)|maximum model length", re.IGNORECASE)
# llama.cpp's calls share one context, and all of them fail when together they fill it.
_CROWDED = "Context size has been exceeded"
_WORTH_RETRYING = {408, 409, 424, 425, 429, 499}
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
    return isinstance(error, errors.ContentFilterError) or code in _SAFETY_CODES or flagged


def classify(error: Exception, spec: ModelSpec, endpoint: Endpoint) -> ModelRefused | Transient:
    """Return our form of a failed try, with no key in its message."""
    said = _describe(error, endpoint)
    if _CROWDED in said:
        return Transient(said, "rate_limit")
    if cure := _cure(error, said, spec, endpoint):
        kind = PromptTooLong if cure == _SHORTEN else ModelRefused
        return kind(f"{spec.name} refused the call ({said}). {cure}")
    retry_after_s = error.retry_after if isinstance(error, errors.ModelAPIError) else None
    if isinstance(error, errors.ModelRateLimitError):
        return Transient(said, "rate_limit", retry_after_s)
    if isinstance(error, errors.ModelConnectionError) and _status(error) is None:
        said = f"no answer from {endpoint.address} ({said})"
        return Transient(said, "failed" if error.phase in ("write", "read") else "unreachable")
    return Transient(said, "failed", retry_after_s)


def _cure(error: Exception, said: str, spec: ModelSpec, endpoint: Endpoint) -> str | None:
    """Say what the user must change, or return None if waiting may be enough."""
    status = _status(error)
    if isinstance(error, errors.ModelQuotaExceededError):
        return "The account's credit or quota is used up. Add to it, or wait until it renews."
    if isinstance(error, errors.ModelAuthenticationError):
        return _key_cure(spec, endpoint)
    if isinstance(error, errors.ModelNotFoundError):
        return f"Check that {endpoint.address} is the right address, and serves {spec.model!r}."
    if status is not None and 300 <= status < 400:
        return "A redirect is not followed, since it could take the key along. Use the final URL."
    rejected = isinstance(error, errors.ModelRequestRejectedError | errors.UserError)
    if not rejected and (status is None or status >= 500 or status in _WORTH_RETRYING):
        return None
    too_long = isinstance(error, errors.ModelContextWindowExceededError) or status == 413
    if too_long or _TOO_LONG.search(said):
        return _SHORTEN
    return "Check the model's name and options."


def _key_cure(spec: ModelSpec, endpoint: Endpoint) -> str:
    if endpoint.key_env:
        return f"Set {endpoint.key_env} to a valid key that may use this model."
    if endpoint.from_settings or spec.provider not in ("vertex", "bedrock"):
        return (
            f"No key was sent to {endpoint.address}. Name the variable that holds its key, "
            f"as in --model name={spec.name},key_env=VARIABLE."
        )
    return "Log in to the cloud again, with an account that may use this model."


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
