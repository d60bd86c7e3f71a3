"""Requests to one server, with its refusals raised as our own errors."""

import json
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Self
from urllib.parse import quote, urlsplit

import httpx2

from cladist.client.profiles import Profile
from cladist.core.access import Denied, Unauthenticated, is_loopback
from cladist.core.errors import AlreadyExists, CladistError, InputError, NotFound, WrongState

_TIMEOUT = httpx2.Timeout(60, connect=10)
_ERRORS: dict[str, tuple[type[CladistError], str]] = {
    "INVALID_ARGUMENT": (InputError, ""),
    "FAILED_PRECONDITION": (WrongState, ""),
    "NOT_FOUND": (NotFound, ""),
    "ALREADY_EXISTS": (AlreadyExists, ""),
    "PERMISSION_DENIED": (Denied, ""),
    "UNAUTHENTICATED": (
        Unauthenticated,
        "\nSet CLADIST_SERVER and CLADIST_TOKEN, or run: ae config --server URL --token -",
    ),
}


class Away(CladistError):
    """The server cannot answer now, and may later."""

    def __init__(self, message: str, retry_after_s: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class ServerConnection:
    """Its plain methods block, and any thread may call them."""

    def __init__(self, target: Profile, log: Callable[[str], None] | None = None) -> None:
        assert target.server is not None
        self.target = target
        self.url = target.server
        self._log = log
        token = (target.token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("The token holds a character that no token has. Copy it again.")
        self._options: dict[str, Any] = {
            "headers": {"Authorization": f"Bearer {token}"} if token else {},
            "timeout": _TIMEOUT,
            "verify": _trust(target.ca_file if self.url.startswith("https:") else None),
            "follow_redirects": False,  # another address is another server
            "trust_env": not is_loopback(urlsplit(self.url).hostname or ""),  # no proxy there
        }
        self._http = httpx2.Client(**self._options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def api(self, verb: str, name: str, body: Mapping[str, Any] | None = None) -> Any:
        """Call one of the API's methods. ``name`` is all that follows ``/v1alpha/``."""
        if {".", ".."} & set(name.split("/")):  # a URL would resolve them, to some other resource
            raise InputError(f"{name} cannot name anything on a server.")
        return self.request(verb, f"/v1alpha/{quote(name, '/:', errors='replace')}", body)

    def request(
        self, verb: str, path: str, body: Mapping[str, Any] | None = None, /, **query: str
    ) -> Any:
        with self._reaching():
            return self._answer(self._http.send(self._built(verb, path, body, query)))

    def async_client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(**self._options)

    async def post(
        self, client: httpx2.AsyncClient, path: str, body: Mapping[str, Any], /, **query: str
    ) -> Any:
        """Make a request that can be cancelled, as one that waits at the server must be."""
        with self._reaching():
            return self._answer(await client.send(self._built("POST", path, body, query)))

    def _built(
        self, verb: str, path: str, body: Mapping[str, Any] | None, query: Mapping[str, str]
    ) -> httpx2.Request:
        return self._http.build_request(
            verb,
            self.url + path,
            params={name: text.encode(errors="replace").decode() for name, text in query.items()},
            content=None if body is None else json.dumps(body),
            headers={"Content-Type": "application/json"},
        )

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx2.InvalidURL as error:
            raise InputError(f"Cannot ask {self.url} for that: {error}.") from None
        except httpx2.RequestError as error:
            raise self._unreachable(error) from None

    def _answer(self, response: httpx2.Response) -> Any:
        if self._log:
            self._log(f"{response.request.method} {response.url} {response.status_code}")
        with suppress(ValueError):
            if response.is_success:
                return response.json() if response.content else {}
        refusal = self._refusal(response)
        refusal.status = response.status_code
        raise refusal

    def _unreachable(self, error: httpx2.RequestError) -> Away:
        cause = str(error).rstrip(".") or type(error).__name__
        if "certificate is not valid for" in cause:
            cure = "Use a name that its certificate has, or start it with: ae serve --host NAME"
        elif "CERTIFICATE_VERIFY_FAILED" in cause:
            cure = "Name the server's certificate, or its authority's, in CLADIST_CA_FILE."
        else:
            cure = "Check that ae serve runs there, and whether it speaks http:// or https://."
        return Away(f"Cannot reach {self.url}: {cause}. {cure}")

    def _refusal(self, response: httpx2.Response) -> CladistError:
        code = response.status_code
        try:
            error = response.json()["error"]
            status, message = str(error["status"]), str(error["message"])
        except (ValueError, KeyError, TypeError):
            status, message = "", f"{self.url} answered {code}, and not as a Cladist server does."
        if code == 413:
            return InputError(f"{self.url}, or a proxy before it, takes no request of this size.")
        if code == 429 or code >= 500 or not status:  # a proxy may stand in during a restart
            wait = response.headers.get("Retry-After", "")
            return Away(message, float(wait) if wait.isdecimal() else 0.0)
        kind, cure = _ERRORS.get(status, (CladistError, ""))
        return kind(message + cure)


def _trust(ca_file: str | None) -> ssl.SSLContext | bool:
    try:
        return ssl.create_default_context(cafile=ca_file) if ca_file else True
    except OSError as error:
        raise InputError(
            f"Cannot read PEM certificates from {ca_file}: {error.strerror}."
        ) from None
