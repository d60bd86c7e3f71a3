"""The ``orderBy`` of a listing."""

from dataclasses import dataclass

from cladist.core.errors import InputError

_MAX_KEYS = 10
_MAX_ORDER = 3000


@dataclass(frozen=True, slots=True)
class OrderKey:
    metric: str
    descending: bool


def parse_order(text: str) -> list[OrderKey]:
    """Read ``metric [asc|desc], ...``."""
    if len(text) > _MAX_ORDER:
        raise InputError(f"An order takes at most {_MAX_ORDER} characters; got {len(text)}.")
    keys = []
    for part in filter(None, map(str.strip, text.split(","))):
        metric, *direction = part.rsplit(None, 1)
        if direction and direction[0].lower() in ("asc", "desc"):
            keys.append(OrderKey(metric, direction[0].lower() == "desc"))
        else:
            keys.append(OrderKey(part, descending=False))
    if len(keys) > _MAX_KEYS:
        raise InputError(f"An order takes at most {_MAX_KEYS} metrics.")
    return keys
