"""Page sizes, page tokens and the filter of a listing."""

import re
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from cladist.core.errors import InputError
from cladist.core.experiment import Phase

A = TypeVar("A")
B = TypeVar("B")

MAX_PAGE = 1000
PHASES = {
    "INITIALIZED": (),
    "GENERATING": (Phase.GENERATING,),
    "EVALUATING": (Phase.EVALUATING, Phase.HELD),
    "COMPLETED": (Phase.COMPLETED,),
}

_TERM = re.compile(r"""(?:state(?:_?filter)?\s*=\s*)?(["']?)(\w+)\1""", re.IGNORECASE)
_MAX_FILTER = 1000


def page_size(wanted: int) -> int:
    if wanted < 0:
        raise InputError(f"page_size must not be negative; got {wanted}.")
    return min(wanted or MAX_PAGE, MAX_PAGE)


def parse_filter(text: str) -> set[Phase]:
    """Read states joined by OR, each bare or as ``state = "X"``."""
    if len(text) > _MAX_FILTER:
        raise InputError(f"A filter takes at most {_MAX_FILTER} characters; got {len(text)}.")
    phases: set[Phase] = set()
    for term in re.split(r"\bOR\b", text.strip() or "COMPLETED"):
        found = _TERM.fullmatch(term.strip())
        if not found or found[2].upper() not in PHASES:
            raise InputError(
                f"Invalid filter {text!r:.200}. Join any of {', '.join(PHASES)} with OR."
            )
        phases.update(PHASES[found[2].upper()])
    return phases


@dataclass(frozen=True, slots=True)
class Pager:
    """Writes and reads the tokens of one listing. A token holds two values."""

    listing: str
    """All that defines the listing, so that no other one takes its tokens."""

    def token(self, first: object, second: object) -> str:
        data = f"{first} {second}".encode()
        return urlsafe_b64encode(self._check(data) + data).decode().rstrip("=")

    def read(
        self, token: str, first: Callable[[str], A], second: Callable[[str], B]
    ) -> tuple[A, B] | None:
        if not token:
            return None
        try:
            raw = urlsafe_b64decode(f"{token}==")
            one, other = raw[4:].decode().split(" ", 1)
            if raw[:4] == self._check(raw[4:]):
                return first(one), second(other)
        except ValueError:
            pass
        raise InputError(
            "Invalid page_token. Send the last page's, with the same filter and order."
        )

    def _check(self, data: bytes) -> bytes:
        return zlib.crc32(self.listing.encode() + data).to_bytes(4)
