"""What every client makes of a prompt and of a reply."""

from dataclasses import replace
from typing import Literal

from cladist.core.models import Prompt, Reply
from cladist.core.settings import Settings
from cladist.core.settings.models import ModelSpec
from cladist.llm.prices import Tokens, cost_usd

_FINISHES: dict[str | None, Literal["stop", "length", "filtered"]] = {
    "length": "length",
    "error": "length",  # It broke off, so its text may be half an edit.
    "content_filter": "filtered",
}


def turns_of(prompt: Prompt) -> list[str]:
    """Providers refuse an empty turn, which is what the repair of an empty reply would hold."""
    return [turn if turn.strip() else "(no reply)" for turn in prompt.turns]


def priced_reply(
    spec: ModelSpec,
    settings: Settings,
    prompt: Prompt,
    text: str,
    finish: str | None,
    tokens: Tokens,
    billed_usd: float | None = None,
) -> Reply:
    text = text.encode(errors="replace").decode()  # JSON can hold half a surrogate pair.
    tokens = replace(tokens, input=max(tokens.input, tokens.cache_read + tokens.cache_write))
    if not (tokens.input or tokens.output):
        tokens = Tokens.estimate(prompt.text, text)
    cost = cost_usd(spec, settings, tokens, billed_usd)
    ending = _FINISHES.get(finish, "stop")
    return Reply(text, ending, tokens.input, tokens.output, tokens.cache_read, cost)
