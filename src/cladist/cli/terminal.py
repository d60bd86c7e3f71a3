"""Keeps a run going when its terminal has gone, or nobody reads what it prints."""

import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

_MOST_BYTES = 2**20
_CHUNK_BYTES = 4096
_STALLED_S = 2.0


class _Outlet(io.RawIOBase):
    """Writes to a descriptor on a thread of its own. What finds no room is dropped."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._waiting = bytearray()
        self._changed = threading.Condition()
        threading.Thread(target=self._pump, daemon=True).start()

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def fileno(self) -> int:
        return self._descriptor

    def write(self, data: bytes) -> int:  # type: ignore[override]
        with self._changed:
            if len(self._waiting) < _MOST_BYTES:
                self._waiting += data
            self._changed.notify_all()
        return len(data)

    def drain(self) -> None:
        """Wait for as long as the reader keeps reading."""
        with self._changed:
            while self._waiting and self._changed.wait(_STALLED_S):
                pass

    def _pump(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                chunk = bytes(self._waiting[:_CHUNK_BYTES])
            try:
                written = os.write(self._descriptor, chunk)
            except OSError:
                written = len(chunk)
            with self._changed:
                del self._waiting[:written]
                self._changed.notify_all()


@contextmanager
def patient_stderr() -> Iterator[None]:
    """While the block runs, writing to the standard error neither waits nor fails."""
    outlet = _Outlet(sys.stderr.fileno())
    stream = io.TextIOWrapper(
        outlet,  # type: ignore[type-var]
        sys.stderr.encoding,
        "backslashreplace",
        write_through=True,
    )
    try:
        with redirect_stderr(stream):
            yield
    finally:
        outlet.drain()


def drain_stderr() -> None:
    """Let what has been said come before the result."""
    if isinstance(outlet := getattr(sys.stderr, "buffer", None), _Outlet):
        outlet.drain()


def open_closed_streams() -> None:
    """Give a standard stream that was closed a harmless file, or the store would get its number."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            setattr(sys, name, open(descriptor, "w" if descriptor else "r"))  # noqa: PTH123, SIM115
