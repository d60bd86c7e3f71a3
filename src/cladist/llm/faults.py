"""Telling a provider's errors apart: wait, or stop and say the cure."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from cladist.core.errors import ModelRefused
from cladist.core.settings.models import ModelSpec
from cladist.llm.providers import Endpoint
from cladist.llm.retry import Transient

SAFETY_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
MISSHAPEN = (AttributeError, LookupError, OverflowError, TypeError, ValueError)
"""What reading a body raises, if it is not a reply."""

# Self-hosted servers word this in many ways.
_TOO_LONG = re.compile(r"context[ _](length|size|window)|maximum model length", re.IGNORECASE)
_WORTH_RETRYING = {408, 409, 424, 425, 429, 499}
_MESSAGE_CHARS = 400

Cause = Literal[
    "quota", "key", "not_found", "too_long", "rejected", "rate_limit", "unreachable", "cut_off"
]


@dataclass(frozen=True, slots=True)
class Fault:
    """A failed try, whichever client made it."""

    text: str
    cause: Cause | None = None
    status: int | None = None
    retry_after_s: float | None = None


def http_text(status: int, body: object) -> str:
    return f"HTTP {status}: {_message(body)}"


def unreadable(error: Exception) -> str:
    return f"an answer that cannot be read, {type(error).__name__}: {error}"


def classify(fault: Fault, spec: ModelSpec, endpoint: Endpoint) -> ModelRefused | Transient:
    """Return our form of a failed try, with no key in its message."""
    text = fault.text.replace(endpoint.key, "[key]") if endpoint.key else fault.text
    said = " ".join(text.split())[:_MESSAGE_CHARS].rstrip(".: ")
    if cure := _cure(fault, spec, endpoint):
        return ModelRefused(f"{spec.name} refused the call ({said}). {cure}")
    if fault.cause in ("unreachable", "cut_off"):
        said = f"no answer from {endpoint.address} ({said})"
        return Transient(said, "unreachable" if fault.cause == "unreachable" else "failed")
    limited = fault.cause == "rate_limit"
    return Transient(said, "rate_limit" if limited else "failed", fault.retry_after_s)


def _cure(fault: Fault, spec: ModelSpec, endpoint: Endpoint) -> str | None:
    """Say what the user must change, or return None if waiting may be enough."""
    cause, status = fault.cause, fault.status
    if cause == "quota":
        return "The account's credit or quota is used up. Add to it, or wait until it renews."
    if cause == "key":
        return _key_cure(spec, endpoint)
    if cause == "not_found":
        return f"Check that {endpoint.address} is the right address, and serves {spec.model!r}."
    if status is not None and 300 <= status < 400:
        return "A redirect is not followed, since it could take the key along. Use the final URL."
    rejected = cause in ("rejected", "too_long")
    if not rejected and (status is None or status >= 500 or status in _WORTH_RETRYING):
        return None
    if cause == "too_long" or status == 413 or _TOO_LONG.search(fault.text):
        return "The prompt is too long for this model. Lower the setting prompt.max_tokens."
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


def _message(body: object) -> str:
    if isinstance(body, Mapping):
        for name in ("error", "Error", "message", "Message", "detail"):
            if body.get(name):
                return _message(body[name])
    return str(body or "")
