"""Keeps web pages of other origins away from a server."""

from collections.abc import Callable

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from cladist.core.access import is_loopback
from cladist.server.faults import Fault
from cladist.server.routing import fault_response


class SameOrigin:
    """Refuses what a browser sends for another site's page, except following a link."""

    def __init__(self, app: ASGIApp, is_open: Callable[[], bool]) -> None:
        self._app = app
        self._is_open = is_open

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and (why := self._objection(scope)):
            app = fault_response(Fault(403, "PERMISSION_DENIED", why))
        await app(scope, receive, send)

    def _objection(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        # A page can point its own name at 127.0.0.1, and then it has the same origin.
        if not is_loopback(name) and self._is_open():
            return "A server without tokens answers only as localhost or 127.0.0.1."
        site = headers.get("sec-fetch-site")
        if site is None:
            foreign = origin is not None and origin.partition("://")[2].lower() != host.lower()
        else:
            link = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
            foreign = site not in ("same-origin", "none") and not link
        return "A page of another origin cannot use this server." if foreign else None
