"""Bounded output."""

from __future__ import annotations

import os

from cladist.sandbox import processes


class Recording:
    """The start and the end of what comes through a pipe."""

    def __init__(self, keep: int) -> None:
        self.reader, self.writer = os.pipe()
        self.size, self._keep, self._data = 0, keep, bytearray()

    def read(self) -> bool:
        chunk = os.read(self.reader, 2**16)
        self.size += len(chunk)
        self._data += chunk
        del self._data[self._keep : -self._keep]
        return bool(chunk)

    def since(self, start: int) -> bytes:
        """Return what has come after the first ``start`` bytes, while none has been dropped."""
        while self.size < self._keep and processes.ready([self.reader], 0) and self.read():
            pass
        return bytes(self._data[start:])

    def finish(self) -> bytes:
        while processes.ready([self.reader], 0) and self.read():
            pass
        processes.close(self.reader, self.writer)
        return bytes(self._data)
