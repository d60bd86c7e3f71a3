"""What is sent to a language model, and what comes back."""

from dataclasses import dataclass
from typing import Literal

CallPurpose = Literal["edit", "repair", "plan", "notes", "grading"]


@dataclass(frozen=True, slots=True)
class Prompt:
    system: str
    """The part that stays the same from call to call, which providers can cache."""
    turns: tuple[str, ...]
    """The user and the model in turn, starting and ending with the user."""

    @property
    def text(self) -> str:
        """The whole prompt as one text, for a program that reads it and for people."""
        parts = [self.system]
        for index, turn in enumerate(self.turns):
            parts.append(f"# Your reply\n\n{turn}" if index % 2 else turn)
        return "\n\n".join(part.rstrip("\n") for part in parts) + "\n"


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    finish: Literal["stop", "length", "filtered"] = "stop"
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = None
    """None where the price is unknown."""


@dataclass(frozen=True, slots=True)
class Call:
    """One paid reply, as stored."""

    attempt: int
    purpose: CallPurpose
    model: str
    prompt: Prompt
    reply: Reply
