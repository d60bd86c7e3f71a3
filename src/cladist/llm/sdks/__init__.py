"""One module for each vendor's SDK, imported on first use. Each has a ``Build`` named ``build``."""

import os
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any
from urllib.request import getproxies

import httpx2
from anyio.to_thread import current_default_thread_limiter
from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.settings import ModelSettings

from cladist.core.errors import InputError
from cladist.core.extras import missing_extra
from cladist.core.settings.models import ModelSpec
from cladist.llm.providers import PROVIDERS, Endpoint
from cladist.llm.retry import timeout_s

CONNECT_TIMEOUT_S = 20.0
KEEPALIVE_S = 60
_CLAUDE_OUTPUT_TOKENS = 32_000
_NO_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=None)


@dataclass(frozen=True, slots=True)
class Wiring:
    spec: ModelSpec
    endpoint: Endpoint
    http: httpx2.AsyncClient
    concurrency: int

    @property
    def key(self) -> str:
        """Never empty: given no key, an SDK looks for one in the environment."""
        return self.endpoint.key or "none"

    @property
    def uses_login(self) -> bool:
        """Whether a cloud's own credentials may stand in for a key."""
        return not (self.endpoint.key or self.endpoint.from_settings)

    def options(self) -> ModelSettings:
        """Return the parameters that the user set, and no others."""
        options = ModelSettings()
        if self.spec.temperature is not None:
            options["temperature"] = self.spec.temperature
        if self.spec.max_output_tokens is not None:
            options["max_tokens"] = self.spec.max_output_tokens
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


Build = Callable[[Wiring], Model]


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
    async with httpx2.AsyncClient(
        timeout=httpx2.Timeout(timeout_s(spec), connect=CONNECT_TIMEOUT_S),
        limits=_NO_LIMITS,
        transport=_transport(),
        follow_redirects=False,
    ) as http:
        model = build(Wiring(spec, endpoint, http, concurrency))
        _check_reasoning(spec, model)
        yield model


def _transport() -> httpx2.AsyncHTTPTransport | None:
    """Keep a connection alive while a model thinks, or a NAT drops it with the paid reply."""
    if getproxies().keys() - {"no"}:
        return None  # httpx heeds the environment's proxies only with a transport of its own
    if sys.platform == "darwin":
        idle = socket.TCP_KEEPALIVE
    else:
        idle = socket.TCP_KEEPIDLE
    options = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1), (socket.IPPROTO_TCP, idle, KEEPALIVE_S)]
    return httpx2.AsyncHTTPTransport(limits=_NO_LIMITS, socket_options=options)


def claude_output_limit(profile: ModelProfile | None) -> ModelSettings:
    """Claude needs a limit. Left alone, pydantic-ai asks for the largest, and streams."""
    largest = dict(profile or {}).get("anthropic_max_output_tokens")
    if not isinstance(largest, int):
        return {}
    return {"max_tokens": min(largest, _CLAUDE_OUTPUT_TOKENS)}


def _check_reasoning(spec: ModelSpec, model: Model) -> None:
    can_think = model.profile.get("supports_thinking") or model.profile.get(
        "thinking_always_enabled"
    )
    if (model.settings or {}).get("thinking") and not can_think:
        raise InputError(f"reasoning_effort has no effect on {spec.name}. Remove it.")
