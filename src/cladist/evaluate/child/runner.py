"""The candidate's Python process: calls its functions, keeps its objects, and sends back values."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from functools import partial, reduce
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

from cladist.evaluate.child import calls, codec, faults, imports
from cladist.evaluate.child.calls import CALL, CALL_WITH_KEYWORDS, CREATE, MAP, RAISE, RETURN
from cladist.evaluate.child.host import Host
from cladist.sandbox import processes


def serve(main: Path, folder: Path, channel: int) -> None:
    os.chdir(folder)
    sys.argv = [str(main)]
    sys.path[:0] = dict.fromkeys([str(main.parent), str(folder)])
    imports.reseed()
    _, pipes = processes.take_over(channel)
    os.close(channel)
    for pipe in pipes:
        os.set_inheritable(pipe, False)
    _Runner(main, folder, *pipes).serve()


class _Runner:
    def __init__(self, main: Path, folder: Path, reader: int, writer: int) -> None:
        self._main, self._folder, self._reader, self._writer = main, folder, reader, writer
        self._pid = os.getpid()
        self._module: object = None
        self._objects: dict[int, Any] = {}
        self._numbers = count(calls.PROGRAM + 1)
        self._callbacks: dict[int, Callable[..., Any]] = {}
        self._callback_error: Exception | None = None
        # Held by the thread that talks to the evaluator, and free while the candidate's code runs.
        self._turn = threading.Lock()

    def serve(self) -> tuple[int, Any]:
        self._turn.acquire()
        return self._until_answered()

    def _until_answered(self) -> tuple[int, Any]:
        """Serve requests until the evaluator answers a callback."""
        reader, writer, turn = self._reader, self._writer, self._turn
        while True:
            kind, target, name, data, start = calls.receive(reader)
            if kind >= RETURN:
                return kind, codec.decode(data, self._resolve, start)
            turn.release()
            try:
                value = codec.decode(data, self._resolve, start)
                if kind == CALL and target:
                    result = getattr(self._objects[target], name.decode())(*value)
                else:
                    result = self._obey(kind, target, name.decode(), value)
                reply = calls.pack(RETURN, 0, b"", codec.encode(result))
            except BaseException as error:  # noqa: BLE001 (whatever it raises is its result)
                reply = self._describe(error)
            if os.getpid() != self._pid:  # the candidate forked, and both returned
                os._exit(0)
            try:
                sys.stdout.flush()
                sys.stderr.flush()
            except (OSError, ValueError, AttributeError):  # it closed or replaced one
                processes.flush()
            turn.acquire()
            calls.send(writer, reply)

    def _describe(self, error: BaseException) -> bytes:
        told = faults.headline(error), faults.trace(error, self._folder), calls.builtin_name(error)
        return calls.pack(RAISE, 0, b"", codec.encode((*told, error is self._callback_error)))

    def _obey(self, kind: int, target: int, name: str, value: Any) -> Any:
        if kind == calls.HOST:
            return self._keep(Host(self._folder, self._keep))
        function = getattr(self._objects[target], name) if target else self._find(name)
        if kind == CALL:
            return function(*value)
        if kind == MAP:
            return [function(*args) for args in value]
        if kind == CREATE:
            args, kwargs, released = value
            for number in released:
                self._objects.pop(number, None)
            return self._keep(function(*args, **kwargs))
        return function(*value[0], **value[1])

    def _keep(self, value: object) -> int:
        number = next(self._numbers)
        self._objects[number] = value
        return number

    def _find(self, name: str) -> Any:
        home, _, attribute = name.rpartition(":")
        if not (home or self._module):
            self._module = imports.load_main(self._main, self._folder)
        return reduce(getattr, attribute.split("."), import_module(home) if home else self._module)

    def _resolve(self, reference: tuple[bool, int]) -> Any:
        is_callback, number = reference
        if not is_callback:
            return self._objects[number]
        if number not in self._callbacks:
            call_back = partial(self._call_back, number)

            def callback(*args: Any, **kwargs: Any) -> Any:
                """A function of the evaluator's, which runs in the evaluator's process."""
                return call_back(args, kwargs)

            self._callbacks[number] = callback
        return self._callbacks[number]

    def _call_back(self, number: int, args: Any, kwargs: Any) -> Any:
        if os.getpid() != self._pid:
            raise RuntimeError("The evaluator's functions cannot be called from a child process.")
        request = calls.pack(CALL_WITH_KEYWORDS, number, b"", codec.encode((args, kwargs)))
        with self._turn:
            calls.send(self._writer, request)
            kind, value = self._until_answered()
        if kind == RAISE:
            self._callback_error = calls.builtin_error(*value)
            raise self._callback_error
        return value
