"""What a prompt holds."""

from typing import Literal

from pydantic import PositiveInt

from cladist.core.settings.base import Section


class PromptSettings(Section):
    edit_format: Literal["auto", "diff", "rewrite"] = "auto"
    full_program: bool = True
    max_tokens: PositiveInt = 32_000
