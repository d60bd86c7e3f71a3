"""Asks Linux which paths have changed, so that nobody has to look at the others."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from contextlib import suppress

_EVENT = struct.Struct("iIII")
# Modified, attributes changed, closed after writing, moved away, moved here, created, deleted.
_CHANGES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200
_OVERFLOW, _REMOVED = 0x4000, 0x8000


class Watch:
    """Reports on the folders under a root. Where it cannot, it says that the root has changed."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._folders: dict[int, str] = {}
        self._libc = ctypes.CDLL(None)
        flags = os.O_NONBLOCK | os.O_CLOEXEC
        self._fd: int = self._libc.inotify_init1(flags) if sys.platform == "linux" else -1

    def add(self, folder: str) -> None:
        if self._fd < 0:
            return
        watch = self._libc.inotify_add_watch(self._fd, os.fsencode(self._root + folder), _CHANGES)
        self._folders[watch] = folder
        if watch < 0:  # past the user's limit, which their editor needs too
            self.close()

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1

    def changes(self) -> set[str]:
        """Return the paths that have changed since the last call, each to be put after the root."""
        if self._fd < 0:
            return {""}
        data = bytearray()
        with suppress(BlockingIOError):
            while True:
                data += os.read(self._fd, 2**16)
        paths, offset = set(), 0
        while offset < len(data):
            watch, kind, _, size = _EVENT.unpack_from(data, offset)
            offset += _EVENT.size + size
            name = os.fsdecode(bytes(data[offset - size : offset]).rstrip(b"\0"))
            if kind & _OVERFLOW:
                paths.add("")
            elif kind & _REMOVED:
                self._folders.pop(watch, None)
            elif (folder := self._folders.get(watch)) is not None:
                paths.add(f"{folder}/{name}" if name else folder)
        return paths
