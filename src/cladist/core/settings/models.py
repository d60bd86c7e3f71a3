"""The members of the model ensemble."""

from pydantic import PositiveFloat, model_validator

from cladist.core.settings.base import Section


class ModelSpec(Section):
    name: str
    """``provider:name``, or ``command:PROGRAM ARG...``."""
    weight: PositiveFloat | None = None
    """Its share of the calls. With no weight in the ensemble, the search decides."""
    temperature: float | None = None
    base_url: str | None = None
    key_env: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value
