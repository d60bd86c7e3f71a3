"""What is sent to a language model, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

CallPurpose = Literal["edit", "repair", "plan", "notes", "grading", "agent"]


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON schema of its arguments."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """The JSON text that the model wrote, which may be malformed."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    name: str
    text: str
    failed: bool = False


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    finish: Literal["stop", "length", "filtered"] = "stop"
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = None
    """None where the price is unknown."""
    tool_calls: tuple[ToolCall, ...] = ()
    raw: str | None = None
    """A reply to a prompt with tools, as pydantic-ai serialises it, with its signed reasoning."""


Turn = str | Reply | ToolResult
"""What the user said, what the model answered, or what one of its tool calls gave."""


@dataclass(frozen=True, slots=True)
class Prompt:
    system: str
    """The part that stays the same from call to call, which providers can cache."""
    turns: tuple[Turn, ...]
    """The conversation so far. It starts with the user, and does not end with the model."""
    tools: tuple[Tool, ...] = ()

    @property
    def text(self) -> str:
        """The whole prompt as one text, for a program that reads it and for people."""
        parts = [self.system, *map(_as_text, self.turns)]
        return "\n\n".join(part.rstrip("\n") for part in parts) + "\n"


def _as_text(turn: Turn) -> str:
    if isinstance(turn, str):
        return turn
    if isinstance(turn, ToolResult):
        return f"# Result of {turn.name}\n\n{turn.text}"
    calls = [f"{call.name}({call.arguments})" for call in turn.tool_calls]
    return "\n\n".join(["# Your reply", turn.text, *calls])


@dataclass(frozen=True, slots=True)
class Quote:
    """The most that one try of a call can cost."""

    prompt_usd: float
    output_token_usd: float
    output_tokens: int | None
    """The output limit that it is sent with where money is no object.

    None for a model that cannot be held to a limit, such as a command.
    """


@dataclass(frozen=True, slots=True)
class Call:
    """One paid reply, as stored."""

    attempt: int
    purpose: CallPurpose
    model: str
    prompt: Prompt
    reply: Reply
