"""Describes what a file holds, without what differs from one run to the next."""

# ruff: noqa: PTH123

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .values import TEMPORARY, Describer, digest, is_temporary

PROGRAMS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<ar")
_MOST_TEXT, _MOST_FILES = 20_000, 20


def text_of(data: bytes, tree: str, most: int) -> str:
    """Return the text with no folder that differs by run, and a digest for what is past a limit."""
    text = re.sub(rf"{TEMPORARY}[\w./-]+", "TMP", data.decode(errors="replace").replace(tree, "."))
    if len(text) <= most:
        return text
    head = text[:most].rpartition("\n")[0]
    return f"{head}\nand more: {digest(re.sub(r'[0-9]*[.][0-9]+', '', text[len(head) :]))}"


def content(path: str, tree: str, most: int) -> Any:
    with open(path, "rb") as file:
        data = file.read(2**28)
    if data.startswith(PROGRAMS):
        return None
    if path.endswith((".npy", ".npz")):
        with suppress(ImportError, ValueError):
            loaded = __import__("numpy").load(path)
            return Describer(tree)(dict(loaded) if path.endswith("z") else loaded)
    if data.startswith(b"\x80"):  # one value has many pickles
        return None
    if data.startswith(b"\x1f\x8b"):  # its header holds the time
        with suppress(OSError, EOFError):
            data = __import__("gzip").decompress(data)
    return ["bytes", "exact", digest(data)] if b"\0" in data else text_of(data, tree, most)


def named_by(tree: str, args: Any, kwargs: Any) -> dict[str, Any]:
    """Describe the temporary files that a call was given, since they are gone before the end."""
    found: dict[str, Any] = {}
    for name, value in (*enumerate(args, start=1), *kwargs.items()):
        is_path = type(value) is str or type(value).__module__.startswith("pathlib")
        if is_path and is_temporary(tree, top := str(value)):
            for path in sorted(_files(top))[:_MOST_FILES]:
                with suppress(OSError):
                    found[f"of argument {name}{path[len(top) :]}"] = content(path, tree, _MOST_TEXT)
    return found


def _files(top: str) -> Iterator[str]:
    with suppress(ValueError):  # a text that only begins like a path
        below = (f"{folder}/{name}" for folder, _, names in os.walk(top) for name in names)
        yield from filter(os.path.isfile, [top, *below])
