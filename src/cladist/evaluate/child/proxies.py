"""What a stand-in's file holds once it is loaded, in the scorer or in a process that it started."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from cladist.evaluate.child import calls, codec
from cladist.evaluate.child.composites import Unsendable
from cladist.evaluate.child.connection import Connection, Handle, RemoteObject
from cladist.evaluate.child.faults import Raised
from cladist.evaluate.child.host import RandomState
from cladist.sandbox import processes

REQUESTS, EVENTS, NAME_BYTES = "requests", "events", 16
LOADED, READ_AS_TEXT, MISFIT, BUSY = "loaded", "read as text", "misfit", "busy"
"""MISFIT: the evaluator did what no stand-in can follow. BUSY: crossing took much of the time."""
MOVED_RANDOM = "moved random"
"""The program drew from a global generator, or seeded it."""
AS_SCRIPT = "as script"
GAVE_DATA, GAVE_OBJECT = "data ", "object "
DIRECT: dict[int, Callable[[], Connection]] = {}
"""How the scorer's own process, by its id, starts a process of the candidate."""

_BUSY_CALLBACKS = 1000
_MOST_AUDITED_CALLS = 300_000
_sessions: dict[int, list[_Session]] = {}


@cache
def log(link: str, event: str) -> None:
    with open(f"{link}/{EVENTS}", "a") as file:  # noqa: PTH123
        file.write(f"{event!s:.200}\n")


def fill(names: dict[str, Any], path: str, options: Mapping[str, Any]) -> None:
    """Load the program's module in its own process, and give ``names`` what it defines."""
    if names.get("__name__") == "__main__":
        log(options["link"], AS_SCRIPT)
    log(options["link"], LOADED)
    _Module(names, path, options)


def _connect(link: str) -> Connection:
    if direct := DIRECT.get(os.getpid()):
        return direct()
    name = os.urandom(NAME_BYTES // 2).hex()
    for ending in ("in", "out"):
        os.mkfifo(f"{link}/{name}.{ending}")
    requests = os.open(f"{link}/{REQUESTS}", os.O_WRONLY)
    os.write(requests, name.encode())
    os.close(requests)
    writer = os.open(f"{link}/{name}.in", os.O_WRONLY)
    reader = os.open(f"{link}/{name}.out", os.O_RDONLY)

    def end(_: bool) -> str:
        processes.close(reader, writer)
        return "ended"

    return Connection(reader, writer, end)


class _Session:
    """One process of the candidate."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.connection, self.pid = _connect(options["link"]), os.getpid()
        self.connection.refuse_what_would_change()
        self._log, self._data_only = partial(log, options["link"]), set(options["data_only"])
        self._random = RandomState() if options["share_random"] else None
        # With a seed of the scorer's own, the program cannot move its generators. 0 sets none.
        self._takes_random = "scorer_seed" not in options
        for name in ("random", "numpy.random") if options.get("scorer_seed") else ():
            if name in sys.modules:
                sys.modules[name].seed(options["scorer_seed"])
        self._host = self.connection.request(calls.HOST, 0, b"", None)
        self._checks_recall = options.get("recall", False)
        self._requests = self._objects = 0
        self.modules: dict[_Module, tuple[Handle, dict[str, Any]]] = {}
        """Each module that is loaded there, with the names that the evaluator has set in it."""

    def load(self, module: _Module) -> dict[str, Any]:
        number, members = self._ask("load", module.path, self._random_changes())
        self.modules[module] = Handle(RemoteObject(self.connection, number, module.path)), {}
        return {name: self._decode(data) for name, data in members.items() if name[:2] != "__"}

    def call(self, key: str, owner: Any, name: str, args: Any, kwargs: Any, assigned: Any) -> Any:
        context = self._random_changes(), assigned, key in self._data_only, self._checks_recall
        return self._noting(key, partial(self._ask, "call", owner, name, args, kwargs, context))

    def get(self, key: str, owner: Handle, name: str) -> Any:
        return self._noting(key, partial(self._ask, "get", owner, name, key in self._data_only))

    def set(self, owner: Handle, name: str, value: object) -> None:
        self._ask("set", owner, name, value)

    def _noting(self, key: str, ask: Callable[[], Any]) -> Any:
        before, value = self._objects, ask()
        if key in self._data_only and self._objects != before:
            raise self.connection.unusable(key.encode(), "it is not data")
        self._log((GAVE_DATA if self._objects == before else GAVE_OBJECT) + key)
        return value

    def _random_changes(self) -> dict[str, Any]:
        return self._random.changes() if self._random else {}

    def _ask(self, method: str, *args: Any) -> Any:
        self._requests += 1
        audited, callbacks = self._random is not None, self.connection.callback_calls
        if self.pid != os.getpid() or (audited and self._requests > _MOST_AUDITED_CALLS):
            self._log(MISFIT)
            raise RuntimeError("The program's stand-in cannot serve this call.")
        try:
            data, state, events = self.connection.call(self._host, method.encode(), args, None)
        except Raised as raised:
            error = calls.builtin_error(raised.builtin, str(raised).split(": ", 1)[-1])
            error.__notes__ = [raised.details]
            raise error from None
        except Unsendable:
            self._log(MISFIT)
            raise
        finally:
            if self.connection.callback_calls - callbacks > _BUSY_CALLBACKS:
                self._log(BUSY)
        for event in events if self._checks_recall else ():
            self._log(event)
        if self._random and state and self._takes_random:
            self._log(MOVED_RANDOM)
            self._random.apply(state)
        return self._decode(data)

    def _decode(self, data: bytes) -> Any:
        return codec.decode(data, self._resolve)

    def _resolve(self, reference: tuple[Any, ...]) -> Any:
        kind, *details = reference
        if kind in ("data", "iterator"):
            value = self._decode(*details)
            return iter(value) if kind == "iterator" else value
        if kind == "opaque":
            return type(str(*details), (), {})()
        self._objects += 1
        if kind == "module":
            return sys.modules.get(*details)
        number, label, parameters = details
        proxy = _Proxy(RemoteObject(self.connection, number, str(label)), self)
        return proxy if kind == "object" else _callable(kind, label, parameters, proxy.__call__)


def _callable(kind: str, label: str, parameters: Any, call: Callable[..., Any]) -> Any:
    """Return a real function or class, since evaluators ask which it is and what it takes."""

    def function(*args: Any, **kwargs: Any) -> Any:
        return call(*args, **kwargs)

    function.__name__ = function.__qualname__ = label
    made: Any = function
    if kind == "class":
        made = type(label, (), {"__new__": lambda _, *args, **kwargs: call(*args, **kwargs)})
    if parameters is not None:
        one = inspect.Parameter
        made.__signature__ = inspect.Signature(
            [
                one(name, how, default=None if given else one.empty)
                for name, how, given in parameters
            ]
        )
    return made


class _Proxy(Handle):
    """An object of the candidate's, whose attributes can also be read and set."""

    _cladist_session: _Session

    def __init__(self, target: RemoteObject, session: _Session) -> None:
        vars(self).update(_cladist_object=target, _cladist_session=session)

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "_cladist")):
            raise AttributeError(name)
        value = self._cladist_session.get(f".{name}", self, name)
        if inspect.isfunction(value):
            value = vars(self)[name] = self._method(name, value)
        return value

    def _method(self, name: str, found: Any) -> Any:
        def method(*args: Any, **kwargs: Any) -> Any:
            return self._cladist_session.call(f".{name}()", self, name, args, kwargs, {})

        vars(method).update(vars(found))
        return method

    def __setattr__(self, name: str, value: object) -> None:
        self._cladist_session.set(self, name, value)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Not by its label, which the candidate chooses.
        return self._cladist_session.call("()", self, "", args, kwargs, {})


class _Module:
    """One loading of a stand-in. Its functions also work in a fork, or beside a hung call."""

    def __init__(self, names: dict[str, Any], path: str, options: Mapping[str, Any]) -> None:
        self.path, self._names, self._options = path, names, options
        session = self._acquire()
        try:
            members = session.load(self)
        finally:
            session.connection.lock.release()
        for name, value in members.items():
            if hasattr(value, "__signature__") or inspect.isfunction(value) or type(value) is type:
                members[name] = self._by_name(name, value)
        names.update(members)
        self._filled = dict(names)

    def _by_name(self, name: str, found: Any) -> Any:
        kind = "class" if type(found) is type else "function"
        made = _callable(kind, name, None, partial(self._call, name))
        made.__module__ = self._names.get("__name__")  # so that it can be pickled
        if signature := getattr(found, "__signature__", None):
            made.__signature__ = signature
        return made

    def _acquire(self) -> _Session:
        sessions = _sessions.setdefault(os.getpid(), [])
        for session in sessions:
            if session.connection.open and session.connection.lock.acquire(blocking=False):
                return session
        session = _Session(self._options)
        session.connection.lock.acquire()
        sessions.append(session)
        return session

    def _call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        session = self._acquire()
        try:
            if self not in session.modules:
                session.load(self)
            module, sent = session.modules[self]
            assigned = {
                key: value
                for key, value in self._names.items()
                if key[:2] != "__" and sent.get(key, self._filled.get(key, self)) is not value
            }
            sent.update(assigned)
            return session.call(f"{name}()", module, name, args, kwargs, assigned)
        finally:
            session.connection.lock.release()
