"""The candidate's side of a stand-in: its modules and objects, for an ``evaluate(path)`` scorer."""

from __future__ import annotations

import inspect
import operator
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

from cladist.evaluate.child import codec, imports
from cladist.evaluate.child.recall import RecallCheck

_MOST_ITEMS = 10**7


class RandomState:
    """The global generators, which a scorer and a candidate in one process would share."""

    def __init__(self) -> None:
        self._known: dict[str, Any] = {}

    def changes(self) -> dict[str, Any]:
        now: dict[str, Any] = {"random": random.getstate()}
        if module := sys.modules.get("numpy.random"):
            state = module.get_state()
            if isinstance(state, tuple):
                now["numpy.random"] = state[0], state[1].tobytes(), *state[2:]
        changed = {name: state for name, state in now.items() if self._known.get(name) != state}
        self._known.update(changed)
        return changed

    def apply(self, changes: Mapping[str, Any]) -> None:
        if "random" in changes:
            random.setstate(changes["random"])
        if "numpy.random" in changes:
            kind, keys, position, *rest = changes["numpy.random"]
            if len(keys) != 624 * 4 or not 0 <= position <= 624:
                raise ValueError("The state of NumPy's generator is malformed.")
            keys = import_module("numpy").frombuffer(keys, "u4")
            import_module("numpy.random").set_state((kind, keys, position, *rest))
        self._known.update(changes)


class Host:
    """Each method returns encoded bytes, in which an object is its number and its description."""

    def __init__(self, folder: Path, keep: Callable[[object], int]) -> None:
        self._folder, self._keep = folder, keep
        self._random, self._recall = RandomState(), RecallCheck()

    def load(self, path: str, state: Mapping[str, Any]) -> Any:
        """Run a module anew. Return it, and what each of its names holds."""
        self._random.apply(state)
        module = imports.load_main(self._folder / path, self._folder, again=True)
        names = {name: it for name, it in vars(module).items() if not name.startswith("__")}
        members = {name: self._member(it) for name, it in names.items()}
        return self._reply((self._keep(module), members), self._refer)

    def _member(self, value: object) -> bytes:
        with suppress(TypeError, ValueError):
            return _encode(value, self._refer)
        return _encode(object(), self._refer)  # too large, or it contains itself

    def call(self, owner: Any, name: str, args: Any, kwargs: Any, context: Any) -> Any:
        state, assigned, as_data, checks_recall = context
        self._random.apply(state)
        for key, value in assigned.items():
            setattr(owner, key, value)
        function = getattr(owner, name) if name else owner
        if checks_recall and isinstance(owner, ModuleType) and not isinstance(function, type):
            anew = partial(self._loaded_anew, Path(str(owner.__file__)), name)
            result = self._recall.call(name, function, anew, args, kwargs)
        else:
            result = function(*args, **kwargs)
        return self._reply(result, self._as_data if as_data else self._refer)

    def _loaded_anew(self, file: Path, name: str) -> Any:
        return getattr(imports.load_main(file, self._folder, again=True), name)

    def get(self, owner: Any, name: str, as_data: bool) -> Any:
        return self._reply(getattr(owner, name), self._as_data if as_data else self._refer)

    def set(self, owner: Any, name: str, value: Any) -> Any:
        setattr(owner, name, value)
        return self._reply(None, self._refer)

    def _reply(self, value: object, refer: codec.Hook) -> tuple[bytes, Any, list[str]]:
        events, self._recall.events = self._recall.events, []
        return _encode(value, refer), self._random.changes(), events

    def _refer(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, ModuleType):
            return "module", value.__name__
        kind = "class" if isinstance(value, type) else "function" if callable(value) else "object"
        if kind == "function" and not (inspect.isroutine(value) or hasattr(value, "__wrapped__")):
            kind = "object"
        label = getattr(value, "__name__", "") if kind != "object" else type(value).__name__
        return kind, self._keep(value), str(label), _parameters(value) if kind != "object" else None

    def _as_data(self, value: Any) -> tuple[Any, ...]:
        """Return the data that an object holds, where the initial program gave only data."""
        data: Any
        if hasattr(value, "__array__"):
            data = import_module("numpy").asarray(value)
        elif isinstance(value, Mapping):
            data = dict(value)
        elif isinstance(value, Iterable):
            data = list(islice(value, _MOST_ITEMS))
        elif hasattr(value, "__index__"):
            data = operator.index(value)
        elif hasattr(value, "__float__"):
            data = float(value)
        else:
            return "opaque", type(value).__name__
        kind = "iterator" if isinstance(value, Iterator) else "data"
        return kind, _encode(data, self._as_data)


def _encode(value: object, refer: codec.Hook) -> bytes:
    return bytes(codec.encode(value, codec.Loose(refer)))


def _parameters(function: Any) -> list[tuple[str, int, bool]] | None:
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    return [(it.name, int(it.kind), it.default is not it.empty) for it in found]
