"""Errors as the API's statuses."""

import logging
from dataclasses import dataclass

from cladist.core.access import Denied, Unauthenticated
from cladist.core.errors import (
    AlreadyExists,
    CladistError,
    InputError,
    NotFound,
    StoreError,
    WrongState,
)
from cladist.store.projects import LimitReached

_log = logging.getLogger(__name__)


class Overloaded(CladistError):
    """Too many requests are under way."""


@dataclass(frozen=True, slots=True)
class Fault:
    code: int
    """The HTTP status."""
    status: str
    """The name of the gRPC status."""
    message: str

    @property
    def retry_after_s(self) -> int | None:
        return {503: 1, 429: 60}.get(self.code)


_STATUSES: tuple[tuple[type[Exception], int, str], ...] = (
    (Unauthenticated, 401, "UNAUTHENTICATED"),
    (Denied, 403, "PERMISSION_DENIED"),
    (NotFound, 404, "NOT_FOUND"),
    (AlreadyExists, 409, "ALREADY_EXISTS"),
    (WrongState, 400, "FAILED_PRECONDITION"),
    (InputError, 400, "INVALID_ARGUMENT"),
    (LimitReached, 429, "RESOURCE_EXHAUSTED"),
    (Overloaded, 503, "UNAVAILABLE"),
)


def fault_of(error: Exception) -> Fault:
    """Return what the client is told. What would show the server's insides goes to its log."""
    for kind, code, status in _STATUSES:
        if isinstance(error, kind):
            return Fault(code, status, str(error))
    if isinstance(error, StoreError):
        _log.error("%s", error)
        return Fault(503, "UNAVAILABLE", "The server cannot use its store just now. Try again.")
    _log.error("A request has failed.", exc_info=error)
    return Fault(500, "INTERNAL", "The server met a fault, which its log shows.")
