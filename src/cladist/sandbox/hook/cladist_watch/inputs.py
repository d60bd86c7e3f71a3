"""Keeps the arguments of the original's calls, so that they can be varied and asked again."""

from __future__ import annotations

import io
import json
import os
import pickle
import sys
from base64 import b64encode
from contextlib import suppress
from enum import Enum
from typing import Any

from .calls import Record
from .values import is_own
from .variations import cut

MAX_BYTES = 8 * 2**20
_LARGEST, _CUTS = 2**19, (10_000, 200, 20, 2)
_EACH = 12
_MOST_NOTES = 50_000
_MOST_METHODS = 30
_LONGEST_SHOWN = 700


def _rebuilt(kind: type, history: list[tuple[str, Any, Any]]) -> object:
    (_, args, kwargs), *later = history
    made = kind(*args, **kwargs)
    for name, args, kwargs in later:
        with suppress(Exception):
            found = getattr(made, name)
            if callable(getattr(kind, name)):  # or else it is a property
                found(*args, **kwargs)
    return made


class Inputs:
    """A candidate may lay its objects out anew, so each is kept as the calls that made it."""

    def __init__(self, tree: str, folder: str | None) -> None:
        self._tree, self._folder = tree, folder
        self._histories: dict[int, tuple[object, list[tuple[str, Any, Any]]]] = {}
        self._notes, self.has_room = 0, folder is not None
        self._kept: dict[str, set[bytes]] = {}
        self._tries: dict[str, int] = {}

    def note(self, method: str, args: Any, kwargs: Any) -> None:
        """Note a call of a method from outside the code."""
        step = method, args[1:], kwargs
        self._notes += 1
        self.has_room = self._notes < _MOST_NOTES
        if method == "__init__":
            self._histories[id(args[0])] = args[0], [step]
        elif (known := self._histories.get(id(args[0]))) and len(known[1]) < _MOST_METHODS:
            known[1].append(step)

    def keep(self, record: Record, address: tuple[str, str], args: Any, kwargs: Any) -> None:
        name = record["function"]
        tries = self._tries[name] = self._tries.get(name, 0) + 1
        kept = self._kept.setdefault(name, set())
        if not self._folder or len(kept) >= _EACH or (tries > _EACH / 2 and tries & (tries - 1)):
            return
        with suppress(Exception):  # what cannot be pickled is compared only where it occurs
            if address[1].endswith(".__init__"):
                address, args = (address[0], address[1].rpartition(".")[0]), args[1:]
            sizes = (self._pickled(cut(args, kwargs, most), kwargs) for most in _CUTS)
            if (data := next(it for it in sizes if len(it) <= _LARGEST)) in kept:
                return
            kept.add(data)
            case = {"function": name, "address": address, "data": b64encode(data).decode()}
            line = json.dumps({**case, "path": sys.path, "folder": os.getcwd()})  # noqa: PTH109
            with open(f"{self._folder}/inputs", "a") as file:  # noqa: PTH123
                if file.tell() + len(line) < MAX_BYTES:
                    file.write(f"{line}\n")

    def _pickled(self, value: object, current: object) -> bytes:
        """``current`` are the keywords of the call under way, which is no history yet."""
        tree, histories = self._tree, self._histories

        class Pickler(pickle.Pickler):
            def reducer_override(self, it: Any) -> Any:
                if isinstance(it, (type, Enum, tuple)) or not is_own(tree, it.__class__):
                    return NotImplemented
                if id(it) in histories:
                    steps = [step for step in histories[id(it)][1] if step[2] is not current]
                    return _rebuilt, (type(it), steps)
                fields = it.__dataclass_fields__.values()  # or else it cannot be made again
                given = {field.name: getattr(it, field.name) for field in fields if field.init}
                return _rebuilt, (type(it), [("", (), given)])

        Pickler(buffer := io.BytesIO(), protocol=4).dump(value)
        return buffer.getvalue()


class Unbuilt:
    """An object of the repository's, as the calls that would make it."""

    def __init__(self, kind: type, history: list[tuple[str, Any, Any]]) -> None:
        self.kind, self.history = kind, history

    def __reduce__(self) -> Any:
        return _rebuilt, (self.kind, self.history)

    def __repr__(self) -> str:
        calls = (f"{name}({show_arguments(*given)})" for name, *given in self.history[:4])
        return self.kind.__name__ + ".".join(calls).removeprefix("__init__")


def load_unbuilt(data: bytes) -> Any:
    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            found = super().find_class(module, name)
            return Unbuilt if found is _rebuilt else found

    return Unpickler(io.BytesIO(data)).load()


def show_arguments(args: Any, kwargs: Any) -> str:
    text = ", ".join([*map(repr, args), *(f"{name}={it!r}" for name, it in kwargs.items())])
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."
