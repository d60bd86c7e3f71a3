"""One module for each vendor's SDK, imported on first use. Each has a ``Build`` named ``build``."""

import itertools
import math
import os
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
from anyio.to_thread import current_default_thread_limiter
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from cladist.core.errors import InputError
from cladist.core.extras import missing_extra
from cladist.core.settings.models import ModelSpec
from cladist.llm.providers import PROVIDERS, Endpoint

CONNECT_TIMEOUT_S = 20.0
KEEPALIVE_S = 60
_CALLS_PER_POOL = 4
_NO_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=None)


@dataclass(frozen=True, slots=True)
class ClientConfig:
    spec: ModelSpec
    endpoint: Endpoint
    http: httpx2.AsyncClient
    concurrency: int

    @property
    def key(self) -> str:
        """Never empty: given no key, an SDK looks for one in the environment."""
        return self.endpoint.key or "none"

    def options(self) -> ModelSettings:
        """Return the parameters that the user set, and no others."""
        options = ModelSettings()
        if self.spec.temperature is not None:
            options["temperature"] = self.spec.temperature
        if effort := self.spec.reasoning_effort:
            options["thinking"] = False if effort == "none" else effort
        return options

    def header_overrides(self, variable: str, omit: object) -> dict[str, Any]:
        """Cancel the headers that an SDK would take from ``variable`` to a foreign endpoint."""
        own = variable.startswith(self.spec.provider.upper()) and not self.endpoint.from_settings
        lines = [] if own else os.environ.get(variable, "").splitlines()
        names = [line.partition(":")[0].strip() for line in lines if ":" in line]
        return {
            name: f"Bearer {self.key}" if name.lower() == "authorization" else omit
            for name in names
        }


Build = Callable[[ClientConfig], Model]


@asynccontextmanager
async def connect(spec: ModelSpec, endpoint: Endpoint, concurrency: int) -> AsyncIterator[Model]:
    """Give the provider's model, with the SDK's own retries and redirects turned off."""
    try:
        build: Build = import_module(f"{__name__}.{PROVIDERS[spec.provider].sdk}").build
    except ImportError as error:
        if spec.provider != "bedrock":
            raise
        raise missing_extra("bedrock", spec.name) from error
    if spec.provider == "bedrock":
        # boto3 blocks a thread for each call, and there are 40 by default.
        threads = current_default_thread_limiter()
        threads.total_tokens = max(threads.total_tokens, 2 * concurrency)
    async with _http_client(endpoint, concurrency) as http:
        model = build(ClientConfig(spec, endpoint, http, concurrency))
        _check_reasoning(spec, model)
        yield model


class _SmallPools(httpx2.AsyncBaseTransport):
    """Takes turns among small pools, since httpx goes through a whole pool on each request."""

    def __init__(self, concurrency: int) -> None:
        trust = httpx2.create_ssl_context()
        self._pools = [
            httpx2.AsyncHTTPTransport(verify=trust, limits=_NO_LIMITS)
            for _ in range(math.ceil(concurrency / _CALLS_PER_POOL))
        ]
        self._turns = itertools.cycle(self._pools)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        return await next(self._turns).handle_async_request(request)

    async def aclose(self) -> None:
        for pool in self._pools:
            await pool.aclose()


def _http_client(endpoint: Endpoint, concurrency: int) -> httpx2.AsyncClient:
    # Given a transport, httpx leaves the environment's proxies alone.
    direct = not getproxies().keys() - {"no"}
    direct = direct or bool(endpoint.url and proxy_bypass(urlsplit(endpoint.url).netloc))
    try:
        return httpx2.AsyncClient(
            # A try is timed by our own clock, which knows when the machine slept.
            timeout=httpx2.Timeout(None, connect=CONNECT_TIMEOUT_S),
            limits=_NO_LIMITS,
            transport=_SmallPools(concurrency) if direct else None,
            follow_redirects=False,
            event_hooks={"request": [_watch_connections]},
        )
    except (ImportError, OSError, ValueError) as error:
        # The error's own words may hold the proxy's password.
        raise InputError(
            f"Cannot set up a connection ({type(error).__name__}). Check SSL_CERT_FILE, and that "
            "HTTP_PROXY, HTTPS_PROXY and ALL_PROXY start with http://, https:// or socks5://."
        ) from None


async def _watch_connections(request: httpx2.Request) -> None:
    request.extensions["trace"] = _keep_alive


async def _keep_alive(event: str, details: dict[str, Any]) -> None:
    """Keep a connection alive while a model thinks, or a NAT drops it with the paid reply."""
    if event.endswith("connect_tcp.complete"):
        if sys.platform == "darwin":
            idle = socket.TCP_KEEPALIVE
        else:
            idle = socket.TCP_KEEPIDLE
        connection = details["return_value"].get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        connection.setsockopt(socket.IPPROTO_TCP, idle, KEEPALIVE_S)


def _check_reasoning(spec: ModelSpec, model: Model) -> None:
    can_think = model.profile.get("supports_thinking") or model.profile.get(
        "thinking_always_enabled"
    )
    if (model.settings or {}).get("thinking") and not can_think:
        raise InputError(f"reasoning_effort has no effect on {spec.name}. Remove it.")
