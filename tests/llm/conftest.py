import os
import socket
from dataclasses import replace

import pytest

from cladist.llm.providers import PROVIDERS
from tests.llm.calls import in_turn
from tests.llm.dialects import DIALECTS, GOOD
from tests.llm.server import http_server

_AMBIENT = (
    "OPENAI",
    "ANTHROPIC",
    "GOOGLE",
    "GEMINI",
    "GCE",
    "AZURE",
    "AWS",
    "OPENROUTER",
    "OLLAMA",
)


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """Hide the machine's keys and logins, and fail a test that looks up another host."""
    for name in list(os.environ):
        if name.startswith((*_AMBIENT, "CLOUDSDK")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    look_up, outside = socket.getaddrinfo, []

    def loopback_only(host, *args, **kwargs):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            outside.append(host)
            raise socket.gaierror(f"a test reached for {host}")
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    yield
    assert not outside


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return DIALECTS[request.param]


@pytest.fixture
def server(dialect, monkeypatch):
    """The dialect's own endpoint, in an environment that holds every provider's key."""
    for other in DIALECTS.values():
        if other.key_env:
            monkeypatch.setenv(other.key_env, f"secret-{other.key_env}")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    with http_server(in_turn(dialect.ok(GOOD))) as server:
        if dialect.url_env:
            monkeypatch.setenv(dialect.url_env, server.origin)
        else:
            monkeypatch.setitem(PROVIDERS, "openai", replace(PROVIDERS["openai"], url=server.url))
        yield server
