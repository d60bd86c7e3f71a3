"""What all settings share."""

import re
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?)\s*([smhd])\s*")


class Section(BaseModel):
    """A frozen record that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def _seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if text and not _AMOUNT.sub("", text):
        return sum(float(amount) * _UNITS_S[unit] for amount, unit in _AMOUNT.findall(text))
    try:
        return float(text)
    except ValueError:
        raise ValueError("write a duration such as 90, 45s, 30m, 1h30m or 2d") from None


Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
