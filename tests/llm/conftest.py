import os
import socket

import pytest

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
