"""The messages with which an evaluator and a candidate's process call each other.

A message is a header, a name and one value. The two sides take turns: each sends one message
and then waits, and either may answer a call with a call of its own.
"""

from __future__ import annotations

import builtins
import os
import struct
from contextlib import suppress
from typing import Any

from cladist.evaluate.child import codec

CALL, CALL_WITH_KEYWORDS, MAP, CREATE, HOST, RETURN, RAISE = range(7)
PROGRAM = 0
"""The target whose names are those of the program. Other numbers are objects or callbacks."""

_HEADER = struct.Struct("<BHII")
_SIZE = _HEADER.size

Message = tuple[int, int, Any, Any, int]
"""Its kind, its target, a name, and the data with the position at which the value starts."""


def pack(kind: int, target: int, name: bytes, value: bytes | bytearray) -> bytes:
    return _HEADER.pack(kind, len(name), target, len(value)) + name + value


def send(fd: int, message: bytes) -> None:
    sent = os.write(fd, message)
    while sent < len(message):
        sent += os.write(fd, memoryview(message)[sent:])


def receive(fd: int) -> Message:
    """Return the next message. Raise EOFError if the other side has gone, or BadValue."""
    data: bytes | bytearray = os.read(fd, 256)  # small enough for Python's fast allocator
    if len(data) < _SIZE:
        data = _filled(fd, data, _SIZE)
    kind, name_size, target, size = _HEADER.unpack_from(data)
    start = _SIZE + name_size
    if len(data) != start + size:
        if kind > RAISE or len(data) > start + size:
            raise codec.BadValue("the data is malformed")
        if size > codec.MAX_BYTES:
            raise codec.BadValue(f"the data is larger than {codec.MAX_BYTES // 2**20} MB")
        data = _filled(fd, data, start + size)
    return kind, target, data[_SIZE:start], data, start


def _filled(fd: int, head: bytes | bytearray, size: int) -> bytearray:
    data = bytearray(size)
    data[: len(head)] = head
    view = memoryview(data)[len(head) :]
    while view:
        if not (count := os.readv(fd, [view])):
            raise EOFError
        view = view[count:]
    return data


def builtin_name(error: BaseException) -> str:
    """Return the name of the nearest built-in class of an exception."""
    return next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins")


def builtin_error(name: str, text: str) -> Exception:
    """Return an exception for one of the other side's, which ``except`` catches alike."""
    kind: Any = getattr(builtins, name, None)
    if isinstance(kind, type) and issubclass(kind, Exception):
        with suppress(TypeError):  # a few take more than a text
            return kind(text)
    return RuntimeError(text)
