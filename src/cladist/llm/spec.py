"""The SPEC of ``--model``."""

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from cladist.core.errors import InputError
from cladist.core.settings.models import ModelSpec
from cladist.llm.providers import check_name


def parse_spec(text: str) -> ModelSpec:
    """Read ``provider:name`` or ``name=provider:name,weight=W,...``, or raise ``InputError``."""
    try:
        spec = ModelSpec.model_validate(text)
    except ValidationError as error:
        # The text is not repeated, since a mistaken option may hold a key.
        raise InputError(f"Wrong --model: {'; '.join(map(_explain, error.errors()))}.") from None
    check_name(spec)
    return spec


def _explain(detail: ErrorDetails) -> str:
    message = detail["msg"].removeprefix("Value error, ")
    if detail["type"] == "extra_forbidden":
        message = f"there is no such option. The options are {', '.join(ModelSpec.model_fields)}"
    return ": ".join([*map(str, detail["loc"]), message])
