"""The HTTP client under every provider."""

import os

import httpx2

from cladist.core.settings.models import ModelSpec
from cladist.llm.retry import timeout_s

CONNECT_TIMEOUT_S = 20.0


def http_client(spec: ModelSpec) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        timeout=httpx2.Timeout(timeout_s(spec), connect=CONNECT_TIMEOUT_S),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        follow_redirects=False,
    )


def custom_headers(variable: str) -> dict[str, str]:
    """Return the headers that a variable lists, one on each line, as the SDKs read them."""
    lines = (line.partition(":") for line in os.environ.get(variable, "").splitlines())
    return {name.strip(): value.strip() for name, colon, value in lines if colon}
