"""Plain data on a pipe: JSON, with bytes and arrays beside it. Reading it never runs code."""

from __future__ import annotations

import json
import os
import re
import struct
import sys
from collections.abc import Iterator
from typing import Any

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 64

_HEADER = struct.Struct("<QQ")
_TAG = "\0"
_NUMERIC = re.compile(r"[<>|][biufc]\d{1,2}")
_NOT_BRACKETS = bytes(set(range(256)) - set(b'[]{}"'))
_SQUARE = bytes.maketrans(b"{}", b"[]")


class BadFrame(ValueError):
    """Data that is malformed, too large or too deeply nested."""


def encode(value: object) -> bytes:
    """Return a value's frame. Raise TypeError for anything but plain data."""
    tail = bytearray()

    def attach(data: bytes, *layout: object) -> object:
        tail.extend(data)
        return {_TAG: [len(tail) - len(data), len(tail), *layout]}

    def convert(item: Any) -> object:
        if isinstance(item, (bytes, bytearray)):
            return attach(bytes(item))
        if hasattr(item, "__array__"):
            array = sys.modules["numpy"].asarray(item)
            if _NUMERIC.fullmatch(array.dtype.str) and (array.ndim or array.dtype.kind == "c"):
                return attach(array.tobytes(), array.dtype.str, array.shape)
            return array.tolist()
        raise TypeError(f"a {type(item).__name__} is not plain data (JSON values, NumPy arrays)")

    text = json.dumps(value, default=convert, separators=(",", ":")).encode()
    _check_size(len(text) + len(tail))
    return _HEADER.pack(len(text), len(tail)) + text + tail


def decode(frame: bytes) -> Any:
    """Return a frame's value, whoever wrote it."""
    split = _HEADER.size + _HEADER.unpack_from(frame)[0]
    text, tail = frame[_HEADER.size : split], memoryview(frame)[split:]
    used = 0

    def restore(item: dict[str, Any]) -> object:
        nonlocal used
        if _TAG not in item:
            return item
        start, end, *layout = item[_TAG]
        if not used == start <= end:  # or a small frame could name the same bytes without end
            raise BadFrame("its parts overlap")
        used = end
        return _array(tail[start:end], *layout) if layout else bytes(tail[start:end])

    _check_depth(text)
    try:
        return json.loads(text.decode("ascii"), object_hook=restore)
    except (ValueError, TypeError, OverflowError) as error:
        raise BadFrame(f"the data is malformed: {error}") from None


def _array(data: memoryview, dtype: str, shape: list[int]) -> object:
    import numpy  # only tasks that pass arrays need it

    if not _NUMERIC.fullmatch(dtype):
        raise BadFrame("only arrays of numbers are plain data")
    return numpy.frombuffer(data, dtype).reshape(shape).copy()


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise BadFrame(f"the data is larger than {MAX_BYTES // 2**20} MB")


def _check_depth(text: bytes) -> None:
    if text.count(b"[") + text.count(b"{") <= MAX_DEPTH:
        return
    marks = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_SQUARE, _NOT_BRACKETS)
    brackets = b"".join(marks.split(b'"')[::2])
    for _ in range(MAX_DEPTH):
        brackets = brackets.replace(b"[]", b"")
    if brackets:
        raise BadFrame(f"the data is nested more than {MAX_DEPTH} deep")


HEADER_BYTES = _HEADER.size


def body_size(header: bytes) -> int:
    """Return how many bytes follow this header."""
    size: int = sum(_HEADER.unpack(header))
    _check_size(size)
    return size


def split(data: bytes) -> Iterator[Any]:
    """Yield the value of each whole frame in a recording."""
    start = 0
    while len(header := data[start : start + HEADER_BYTES]) == HEADER_BYTES:
        end = start + HEADER_BYTES + body_size(header)
        if end > len(data):
            return
        yield decode(data[start:end])
        start = end


def read(fd: int) -> bytes:
    """Return the next frame, and read no further. Raise EOFError if the writer has gone."""
    header = _read_exactly(fd, HEADER_BYTES)
    return header + _read_exactly(fd, body_size(header))


def _read_exactly(fd: int, size: int) -> bytes:
    parts = []
    while size:
        parts.append(os.read(fd, min(size, 2**20)))
        if not parts[-1]:
            raise EOFError
        size -= len(parts[-1])
    return b"".join(parts)


def write(fd: int, frame: bytes) -> None:
    view = memoryview(frame)
    while view:
        view = view[os.write(fd, view) :]


def send(fd: int, value: object) -> None:
    write(fd, encode(value))


def receive(fd: int) -> Any:
    return decode(read(fd))
