"""The evaluator's side of one Python process of a candidate. Nothing that it sends is trusted."""

from __future__ import annotations

import inspect
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from cladist.evaluate.child import calls, codec
from cladist.evaluate.child.calls import CALL, CALL_WITH_KEYWORDS, RAISE, RETURN
from cladist.evaluate.child.faults import Failure, Invalid, Raised
from cladist.sandbox import processes

_WRAPS = {"__wrapped__", "__signature__"}


class Connection:
    """``end(gone)`` ends the process, and says how it ended if it is ``gone`` already."""

    def __init__(self, reader: int, writer: int, end: Callable[[bool], str]) -> None:
        self._reader, self._writer, self._end = reader, writer, end
        self._callbacks: list[Callable[..., Any]] = []
        self._numbers: dict[int, int] = {}
        self._last_error: Exception | None = None
        self._hook: codec.Hook = self._refer
        self.lock = threading.RLock()
        self.open = True
        self.released: list[int] = []
        """The objects whose handles are gone."""
        self.callback_calls = 0
        self.seconds = 0.0
        """How long the last request took, without the coding of its values on this side."""

    def refuse_what_would_change(self) -> None:
        """From now on, send no subclass as its base, and no object as a mere callback."""

        def refer(value: Any) -> tuple[bool, int]:
            bare = inspect.isroutine(value) and not getattr(value, "__dict__", {}).keys() - _WRAPS
            if not (bare or isinstance(value, (Handle, partial))):
                codec.refuse(value)
            return self._refer(value)

        self._hook = codec.Exact(refer)

    def call(self, target: int, name: bytes, args: Any, kwargs: Any) -> Any:
        if kwargs:
            return self.request(CALL_WITH_KEYWORDS, target, name, (args, kwargs))
        return self.request(CALL, target, name, args)

    def request(self, kind: int, target: int, name: bytes, value: object) -> Any:
        """Send a request, serve the callbacks that it leads to, and return its result."""
        with self.lock:
            message = calls.pack(kind, target, name, codec.encode(value, self._hook))
            started = time.perf_counter()
            while True:
                kind, target, _, data, start = self._exchange(message, name)
                self.seconds = time.perf_counter() - started
                try:
                    value = codec.decode(data, start=start)
                except codec.BadValue as error:
                    raise self.unusable(name, str(error)) from None
                if kind == RETURN:
                    return value
                if kind == RAISE:
                    raise self._raised(name, value)
                message = self._call_back(name, kind, target, value)

    def _exchange(self, message: bytes, name: bytes) -> calls.Message:
        if not self.open:
            raise Failure(f"{name.decode()}() belongs to a process of the program that has ended.")
        try:
            calls.send(self._writer, message)
            return calls.receive(self._reader)
        except processes.GONE:
            raise Failure(f"The program {self.close(gone=True)} before it answered.") from None
        except codec.BadValue as error:
            raise self.unusable(name, str(error)) from None
        except BaseException:  # such as the evaluator's own alarm: the answer would come too late
            self.close()
            raise

    def close(self, *, gone: bool = False) -> str:
        was_open, self.open = self.open, False
        return self._end(gone) if was_open else ""

    def unusable(self, name: bytes, why: str) -> Failure:
        self.close()
        return Failure(f"{name.decode()}() gave an unusable answer: {why}.")

    def _refer(self, value: Any) -> tuple[bool, int]:
        """Return whether the value is a callback or a handle, and its number."""
        if isinstance(value, Handle):
            if value._cladist_object.connection is not self:
                raise Failure(f"{value!r} belongs to a process of the program that has ended.")
            return False, value._cladist_object.number
        if not callable(value) or isinstance(value, type):
            codec.refuse(value)
        if id(value) not in self._numbers:
            self._numbers[id(value)] = len(self._callbacks)
            self._callbacks.append(value)
        return True, self._numbers[id(value)]

    def _raised(self, name: bytes, value: Any) -> Exception:
        if type(value) is not tuple or [*map(type, value)] != [str, str, str, bool]:
            return self.unusable(name, "the data is malformed")
        headline, details, builtin, from_callback = value
        # The evaluator catches its own exception, such as one for a budget that is spent.
        own, self._last_error = self._last_error, None
        return own if from_callback and own else Raised(headline, details, builtin)

    def _call_back(self, name: bytes, kind: int, number: int, value: Any) -> bytes:
        shaped = type(value) is tuple and [*map(type, value)] == [tuple, dict]
        if kind != CALL_WITH_KEYWORDS or not shaped or number >= len(self._callbacks):
            raise self.unusable(name, "it called a function that it was not given")
        self.callback_calls += 1
        try:
            try:
                result = self._callbacks[number](*value[0], **value[1])
            except Exception as error:
                if isinstance(error, (Invalid, AssertionError)):
                    raise
                self._last_error = error
                told = calls.builtin_name(error), str(error)
                return calls.pack(RAISE, 0, b"", codec.encode(told))
            return calls.pack(RETURN, 0, b"", codec.encode(result, self._hook))
        except BaseException:  # a verdict, which the candidate gets no chance to catch
            self.close()
            raise


class RemoteObject:
    """An object in a candidate's process, which is let go when this is."""

    def __init__(self, connection: Connection, number: int, label: str) -> None:
        self.connection, self.number, self.label = connection, number, label

    def __del__(self) -> None:
        self.connection.released.append(self.number)


class _Method(partial):  # type: ignore[type-arg]
    """What any name on a handle gives. It refuses to pass for an attribute's value."""

    def _refuse(self, *_: object) -> NoReturn:
        name = self.func.__name__
        raise TypeError(
            f"A handle forwards no attribute. Call {name}(), or a method that returns {name}."
        )

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __len__ = __iter__ = __getitem__ = __int__ = __float__ = __str__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _refuse
    __hash__ = object.__hash__


class Handle:
    """An object in the candidate's process. Its methods take and give plain values.

    It forwards no comparison, arithmetic or truth, so none of those runs the candidate's code.
    """

    _cladist_object: RemoteObject

    def __init__(self, target: RemoteObject) -> None:
        vars(self)["_cladist_object"] = target

    def __setattr__(self, name: str, value: object) -> None:
        raise TypeError(
            f"A handle forwards no attribute. Give the class a method that sets {name}."
        )

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith(("__", "_cladist")):
            raise AttributeError(f"A handle does not forward {name}.")
        target, encoded = self._cladist_object, name.encode()
        request = target.connection.request

        def method(*args: Any, **kwargs: Any) -> Any:
            if kwargs:
                return target.connection.call(target.number, encoded, args, kwargs)
            return request(CALL, target.number, encoded, args)

        method.__name__ = name
        vars(self)[name] = made = _Method(method)
        return made

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        target = self._cladist_object
        return target.connection.call(target.number, b"__call__", args, kwargs)

    def __repr__(self) -> str:
        return f"<handle to the program's {self._cladist_object.label}>"
