"""The longest reply that a request asks for."""

from collections.abc import Mapping
from typing import Any

from pydantic_ai.settings import ModelSettings, ThinkingEffort

from cladist.core.settings.models import ModelSpec

_USUAL_TOKENS = 32_000
_HIGH_EFFORT_TOKENS = 64_000
_SMALLEST_TOKENS = 512
# The thinking budget that each effort stands for, the larger of Claude's and Gemini's.
_BUDGETS: dict[ThinkingEffort, int] = {
    "xhigh": 32_768,
    "high": 24_576,
    "medium": 10_000,
    "low": 2_048,
    "minimal": 1_024,
}
_THINKING_SHARE = 0.8


def generous_limit(spec: ModelSpec, profile: Mapping[str, Any]) -> int:
    """Return the user's limit, else one that cuts no ordinary reply off."""
    usual = _HIGH_EFFORT_TOKENS if spec.reasoning_effort in ("high", "xhigh") else _USUAL_TOKENS
    limit = spec.max_output_tokens or usual
    return min(limit, profile.get("anthropic_max_output_tokens") or limit)


def next_lower_limit(limit: int) -> int | None:
    """Return what to ask for after a refusal. Models' maxima are mostly powers of two."""
    return 1 << ((limit - 1).bit_length() - 1) if limit > _SMALLEST_TOKENS else None


def limit_options(limit: int, spec: ModelSpec, profile: Mapping[str, Any]) -> ModelSettings:
    """Return the options that hold a reply to the limit, with room left after its thinking."""
    options = ModelSettings(max_tokens=limit)
    effort = spec.reasoning_effort
    if effort and effort != "none" and _thinks_on_a_budget(spec, profile):
        room = min(_BUDGETS[effort], limit * _THINKING_SHARE)
        fitting = [level for level, budget in _BUDGETS.items() if budget <= room]
        options["thinking"] = fitting[0] if fitting else False
    return options


def _thinks_on_a_budget(spec: ModelSpec, profile: Mapping[str, Any]) -> bool:
    """Older models take a number of tokens to think for. Newer ones fit the limit themselves."""
    if spec.provider == "anthropic":
        return not profile.get("anthropic_supports_adaptive_thinking")
    if profile.get("bedrock_thinking_variant") == "anthropic":
        return not profile.get("bedrock_supports_adaptive_thinking")
    is_google = spec.provider in ("gemini", "vertex")
    return is_google and not profile.get("google_supports_thinking_level", True)
