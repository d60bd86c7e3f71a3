"""What a prompt holds."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from cladist.core.settings.base import Section


def _equal_weights(value: object) -> object:
    texts = [value] if isinstance(value, str) else value
    if isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts):
        return dict.fromkeys(texts, 1.0)
    return value


Phrasings = Annotated[
    dict[str, PositiveFloat], BeforeValidator(_equal_weights), Field(min_length=1)
]


class PromptSettings(Section):
    edit_format: Literal["auto", "diff", "rewrite"] = "auto"
    full_program: bool = True
    max_tokens: PositiveInt | None = None
    """By default, whatever the problem and the blocks need, and a fixed allowance for the rest."""
    templates: dict[Literal["system", "request"], str] = {}
    """Each template's text. In ``cladist.toml`` it is a file's path, which the loader reads."""
    phrasings: dict[str, Phrasings] = {}
    """By placeholder, the alternative texts and their weights."""
