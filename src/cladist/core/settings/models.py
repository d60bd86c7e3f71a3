"""The members of the model ensemble."""

import re
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    HttpUrl,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from cladist.core.errors import InputError
from cladist.core.settings.base import Seconds, Section

# A value that may be a secret is refused with InputError, which passes through pydantic.
# A ValueError would be shown together with the value.


def _base_url(text: str) -> str:
    if "@" in text.split("//")[-1].partition("/")[0] or "?" in text:
        raise InputError(
            "A base URL is stored with the run, so it cannot hold a password or a query. "
            "Put the key in an environment variable, and name that with key_env=."
        )
    try:
        return str(HttpUrl(text)).rstrip("/")
    except ValueError:
        raise ValueError("write a URL such as http://localhost:8000/v1") from None


def _variable_name(text: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_][a-z0-9_]*", text):
        raise InputError(
            "key_env takes the name of an environment variable, such as MY_API_KEY, "
            "and not the key itself."
        )
    return text


BaseUrl = Annotated[str, AfterValidator(_base_url)]


class ModelSpec(Section):
    name: str
    """``provider:name``, ``agent:NAME`` or ``command:PROGRAM ARG...``."""
    model: str | None = None
    """The model that a coding agent is to use."""
    weight: PositiveFloat | None = None
    """Its share of the calls. With no weight in the ensemble, the search decides."""
    temperature: NonNegativeFloat | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh"] | None = None
    max_output_tokens: PositiveInt | None = None
    base_url: BaseUrl | None = None
    key_env: Annotated[str, AfterValidator(_variable_name)] | None = None
    input_price: NonNegativeFloat | None = None
    """Dollars per million tokens, as are the other prices."""
    output_price: NonNegativeFloat | None = None
    cached_price: NonNegativeFloat | None = None
    timeout: Seconds | None = None
    """For one try. The default depends on the provider."""
    patience: Seconds = 300
    """How long a call is retried before the run pauses."""

    @property
    def provider(self) -> str:
        return self.name.partition(":")[0].strip().lower()

    @property
    def target(self) -> str:
        """What follows the provider: a model's name, a coding agent's, or a command line."""
        return self.name.partition(":")[2].strip()

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        return _read_spec(value.strip()) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _prices_are_whole(self) -> Self:
        prices = (self.input_price, self.output_price, self.cached_price)
        if None in prices[:2] and prices != (None, None, None):
            raise ValueError("a price needs both input_price and output_price")
        if self.model is not None and self.provider != "agent":
            raise ValueError("model= goes with a coding agent, as in agent:claude,model=NAME")
        return self


def _read_spec(text: str) -> dict[str, str]:
    """Split the SPEC of ``--model`` into fields."""
    if text.lower().startswith("command:"):
        return {"name": text}
    if not re.match(r"[\w-]+\s*=", text):
        text = f"name={text}"
    # A command keeps its own commas: only known options at the very end are ours.
    ours = "|".join(ModelSpec.model_fields.keys() - {"model"})
    option = rf",\s*(?:{ours})\s*=\s*[^\s,'\"]*\s*"
    command = re.search(rf"(?:^|,)\s*(name\s*=\s*command:.*?)(?=(?:{option})*$)", text, re.I | re.S)
    name = command[1] if command else ""
    items = [name, *text.replace(name, "", 1).split(",")]
    fields: dict[str, str] = {}
    for item in filter(str.strip, items):
        key, equals, value = (part.strip() for part in item.partition("="))
        key = key.lower().replace("-", "_")
        if not equals or key in fields:
            raise ValueError("write KEY=VALUE after each comma, and each key once")
        fields[key] = value
    return fields
