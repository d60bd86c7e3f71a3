"""Runs a function of the tests in a process whose only network is its own loopback.

A coding agent looks for its maker's hosts unless it cannot.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

_OWN_NETWORK = ["unshare", "--map-root-user", "--net"]
_SIOCSIFFLAGS, _UP_AND_RUNNING = 0x8914, 0x41


def offline(function, folder, *arguments):
    """Call ``function(folder, *arguments)`` there, with the folder as its home."""
    if sys.platform != "linux" or subprocess.call([*_OWN_NETWORK, "true"]):
        pytest.skip("this machine cannot make a network namespace")
    env = {name: it for name, it in os.environ.items() if not name.lower().endswith("_proxy")}
    env |= {"HOME": str(folder), "PYTHONPATH": str(Path(__file__).parents[2]), "KEY": "dummy"}
    words = [sys.executable, "-m", __name__, function.__module__, function.__name__, *arguments]
    done = subprocess.run([*_OWN_NETWORK, *words], cwd=folder, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


if __name__ == "__main__":
    fcntl.ioctl(socket.socket(), _SIOCSIFFLAGS, struct.pack("16sH14x", b"lo", _UP_AND_RUNNING))
    module, name, *others = sys.argv[1:]
    getattr(import_module(module), name)(Path.cwd(), *others)
