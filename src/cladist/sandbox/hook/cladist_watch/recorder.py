"""Records the calls that enter a repository's code, while a benchmark or the tests run.

A module's functions are wrapped once it has been loaded, so it does not matter how they are
implemented. Calls that the code makes among its own functions are its own business.
"""

from __future__ import annotations

import atexit
import json
import os
import sys
import threading
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import suppress
from functools import cached_property, partial, update_wrapper
from importlib import machinery
from inspect import iscoroutinefunction
from time import perf_counter
from types import FrameType, ModuleType, coroutine
from typing import Any

from . import calls, files
from .calls import Record
from .inputs import Inputs
from .lines import LineCoverage
from .values import is_in

MAX_BYTES = 10 * 2**20
"""What one run's record may hold. A function may fill a third of it."""
_ALL_CALLS = 1_000
"""After this many calls of a function, ever fewer are recorded."""
_SLOWDOWN, _GRACE_S = 0.5, 0.05
_OUTSIDE, _IN_SOURCE, _IN_TARGET = range(3)
_SUSPENDS = 0x20 | 0x80 | 0x200
_OPERATORS = {
    f"__{side}{name}__"
    for name in "add sub mul matmul truediv floordiv mod pow and or xor lshift rshift".split()  # noqa: SIM905
    for side in ("", "r", "i")
} | {f"__{it}__" for it in "init call getitem setitem delitem contains iter next len str".split()}  # noqa: SIM905
_dumps, _write, _get_frame = json.dumps, os.write, sys._getframe


class _Place(threading.local):
    level = _OUTSIDE


class _Turns:
    """Counts a function's calls, and knows the next that is to be recorded."""

    def __init__(self, function: str, wanted: dict[str, list[int]] | None) -> None:
        self.function, self.ordinal = function, -1
        self.wanted = None if wanted is None else iter(sorted(set(wanted.get(function, ()))))
        self.due = 0 if self.wanted is None else next(self.wanted, sys.maxsize)


class Recorder:
    def __init__(self, order: dict[str, Any], tree: str, folder: str) -> None:
        self._tree, self._sources = tree, {f"{tree}/{name}" for name in order["sources"]}
        self._targets: dict[str, list[str]] = order["targets"]
        self._wanted: dict[str, list[int]] | None = order["wanted"]
        """The calls to record, by function. The first run of the original chooses them."""
        self._inputs = Inputs(tree, folder if order["keep_inputs"] else None)
        self._lines = LineCoverage(tree, order["lines"], count=order["count_lines"])
        self._file = os.open(f"{folder}/calls", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._place, self._began_s, self._spent_s = _Place(), perf_counter(), 0.0
        self._bytes: dict[str, int] = {}
        self._unfinished: dict[int, Record] = {}
        self._importing = 0

    def start(self) -> None:
        for loader in (machinery.SourceFileLoader, machinery.ExtensionFileLoader):
            loader.exec_module = self._after_loading(loader.exec_module)  # type: ignore[method-assign]
        sys.setrecursionlimit(2 * sys.getrecursionlimit())  # each call has a wrapper's frame
        script = os.path.realpath(sys.argv[0]) if getattr(sys, "argv", None) else ""
        if script in self._sources:
            sys.settrace(partial(self._watch_script, script))
        else:
            self._lines.start()
        atexit.register(self._finish)

    def _finish(self) -> None:
        for record in list(self._unfinished.values()):
            self._save(record)
        self._save({"function": "", "lines": self._lines.seen})

    def _after_loading(self, load: Callable[..., None]) -> Callable[..., None]:
        def exec_module(loader: object, module: ModuleType) -> None:
            self._as_set_up(load, loader, module)
            path = getattr(module, "__file__", None) or ""
            if module.__name__ == "numba.core.dispatcher":
                build = module.Dispatcher.compile
                module.Dispatcher.compile = lambda *args: self._as_set_up(build, *args)
            elif path.endswith(".so") and is_in(self._tree, os.path.realpath(path)):
                self._wrap_all(vars(module), module.__name__)
            elif (path := os.path.realpath(path)) in self._sources:
                self._wrap_all(vars(module), path[len(self._tree) + 1 :])

        return exec_module

    def _as_set_up(self, work: Callable[..., Any], *args: Any) -> Any:
        self._importing, began_s = self._importing + 1, perf_counter()
        try:
            return work(*args)
        finally:
            self._importing -= 1
            calls.set_up_s[0] += 0 if self._importing else perf_counter() - began_s

    def _watch_script(self, script: str, frame: FrameType, *_: object) -> Any:
        """A script never finishes loading, so its functions are wrapped as they appear."""
        if frame.f_globals.get("__name__") != "__main__" or frame.f_code.co_name != "<module>":
            return self._lines.on_call(frame)
        path, size = script[len(self._tree) + 1 :], 0

        def on_line(frame: FrameType, *_: object) -> Any:
            nonlocal size
            if size != (size := len(frame.f_globals)):
                self._wrap_all(frame.f_globals, path, only=self._targets.get(path))
            return on_line

        return on_line

    def _wrap_all(self, names: dict[str, Any], path: str, only: list[str] | None = None) -> None:
        home = names["__name__"]
        known = {it[len(path) + 1 :] for it in self._wanted or () if it.startswith(f"{path}:")}
        known = {it.partition(".")[0].rstrip("*") for it in known}
        for name, value in list(names.items()):
            if only and not any(it.partition(".")[0] == name for it in only):
                continue
            with suppress(Exception):  # a lazy proxy, or a class that takes no new attribute
                if name not in known and value.__module__ != home:
                    continue
                if isinstance(value, type):
                    self._wrap_class(value, path, name, home)
                elif name[:2] != "__" and (name in known or _is_function(value)):
                    names[name] = self._wrapped(value, path, name, home)

    def _wrap_class(self, kind: type, path: str, owner: str, home: str) -> None:
        for name, value in list(vars(kind).items()):
            if name[:2] == "__" and name not in _OPERATORS:
                continue
            wrap = partial(self._wrapped, path=path, name=f"{owner}.{name}", home=home)
            if isinstance(value, (staticmethod, classmethod)):
                setattr(kind, name, type(value)(wrap(value.__func__)))
            elif type(value) is property and value.fget and name[0] != "_":
                setattr(kind, name, value.getter(wrap(value.fget)))
            elif isinstance(value, cached_property) and f"{path}:{owner}.{name}" in (
                self._wanted or ()
            ):
                read, write = _as_property(value, name)
                setattr(kind, name, property(wrap(read), write))
            elif _is_function(value) and hasattr(value, "__get__"):
                setattr(kind, name, wrap(value))

    def _wrapped(self, function: Any, path: str, name: str, home: str) -> Any:
        keys = [f"{path}:{name}{mark}" for mark in ("", "*")]
        unwanted = self._wanted is not None and self._wanted.keys().isdisjoint(keys)
        if unwanted or hasattr(function, "_cladist_watched"):
            return function
        named = self._targets.get(path)
        is_target = named is not None and (not named or any(_means(it, name) for it in named))
        level, place, sources = _IN_TARGET if is_target else _IN_SOURCE, self._place, self._sources
        turns = [_Turns(key, self._wanted) for key in keys]
        method, inputs = name.partition(".")[2], self._inputs

        def watched(*args: Any, **kwargs: Any) -> Any:
            before = place.level
            if before >= level:
                return function(*args, **kwargs)
            caller = _get_frame(depth).f_code
            inner = before > 0 or caller.co_filename in sources
            place.level = level
            try:
                if method and inputs.has_room and args and not inner:
                    inputs.note(method, args, kwargs)
                if not inner or (is_target and self._keeps_its_contract(caller)):
                    turn = turns[inner]
                    turn.ordinal += 1
                    if turn.ordinal >= turn.due and (record := self._begin(turn)):
                        record["direct"] = not inner and is_in(self._tree, caller.co_filename)
                        return self._record(record, function, (home, name), args, kwargs)
                return function(*args, **kwargs)
            finally:
                place.level = before

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            return await watched(*args, **kwargs)

        is_async = iscoroutinefunction(function)
        depth = 1 + is_async
        wrapper: Any = update_wrapper(awaited if is_async else watched, function)
        for extra in ("cache_clear", "cache_info", "_numba_type_", "py_func"):
            with suppress(AttributeError):
                setattr(wrapper, extra, getattr(function, extra))
        wrapper._cladist_watched = True
        return wrapper

    def _keeps_its_contract(self, caller: Any) -> bool:
        """Code that may change may also change what it asks of its helpers."""
        if caller.co_filename[len(self._tree) + 1 :] not in self._targets:
            return True
        script = caller.co_name == "<module>" and caller.co_filename.endswith(sys.argv[0])
        return script or not (caller.co_flags & _SUSPENDS or caller.co_name[0] == "<")

    def _begin(self, turn: _Turns) -> Record | None:
        """Begin the record of a call that is due, if there is time and room for it."""
        ordinal = turn.ordinal
        if turn.wanted is not None:
            turn.due = next(turn.wanted, sys.maxsize)
        else:
            turn.due = ordinal + 1 + (ordinal // 50 if ordinal >= _ALL_CALLS else 0)
            working_s = perf_counter() - self._began_s - self._spent_s
            late = ordinal > 1 and self._spent_s > _SLOWDOWN * working_s + _GRACE_S
            if late or self._bytes.get(turn.function, 0) > MAX_BYTES / 3:
                return None
        return {"function": turn.function, "ordinal": ordinal}

    def _record(
        self, record: Record, function: Any, address: tuple[str, str], args: Any, kwargs: Any
    ) -> Any:
        tree, began_s = self._tree, perf_counter()
        outer, self._place.level = self._place.level, _IN_TARGET  # a repr is no call to record
        record["arguments"] = calls.describe_arguments(tree, args, kwargs)
        self._inputs.keep(record, address, args, kwargs)
        kind, lines = None, self._lines.resume()

        def work(*args: Any, **kwargs: Any) -> Any:
            self._place.level = outer
            try:
                return function(*args, **kwargs)
            finally:
                self._place.level = _IN_TARGET

        try:
            result = calls.call(tree, record, work, args, kwargs)
            kind = calls.kind_of(result)
        finally:
            record["lines"] = self._lines.executed - lines
            if kind is None:
                self._end(record, args, kwargs)
            self._spent_s += perf_counter() - began_s - record.get("wall_s", 0)
        if kind is None:
            return result
        record.update(result=[kind, "exact", ""], items=[])
        self._unfinished[id(record)] = record

        def end(error: BaseException | None) -> None:
            if isinstance(error, Exception):
                record["raised"] = calls.describe_error(tree, error)
            record["ended"] = error is None
            if self._unfinished.pop(id(record), None):
                self._end(record, args, kwargs)

        follow = {"iterator": self._iterate, "coroutine": self._await}.get(kind, self._aiterate)
        return follow(record, result, outer, end)

    def _end(self, record: Record, args: Any, kwargs: Any) -> None:
        calls.finish(self._tree, record, args, kwargs)
        if written := files.named_by(self._tree, args, kwargs):
            record["files"] = written
        self._save(record)

    def _steps(
        self, record: Record, steps: Any, level: int, each: Any = None
    ) -> Generator[Any, Any, Any]:
        """Run an iterator or a coroutine in steps, which count as time inside the code."""
        resume, given = getattr(steps, "send", None) or (lambda _: next(steps)), None
        go, takes_values = resume, False
        while takes_values or go != resume or record.get("count", 0) < calls.ALL_ITEMS:
            before, self._place.level = self._place.level, level
            began_s, lines = perf_counter(), self._lines.executed
            try:
                item = go(given)
            except StopIteration as stop:
                return stop.value
            finally:
                self._place.level, took_s = before, perf_counter() - began_s
                record["wall_s"] += took_s
                record["cpu_s"] += took_s
                record["lines"] += self._lines.executed - lines
            if each:
                each(item)
            try:
                go, given = resume, (yield item)
                takes_values |= given is not None
            except BaseException as error:
                if not hasattr(steps, "throw"):
                    raise
                go, given = steps.throw, error
        number = due = calls.ALL_ITEMS  # from here on, items are only counted and sampled
        for number, item in enumerate(steps, number + 1):  # noqa: B020
            if number > due:
                due += due // 20
                each(item)
            yield item
        record["count"] = number
        return None

    def _iterate(
        self, record: Record, items: Any, level: int, end: Any
    ) -> Generator[Any, Any, Any]:
        add = partial(calls.add_item, self._tree, record)
        try:
            value = yield from self._steps(record, items, level, add)
        except BaseException as error:
            end(error)
            raise
        end(None)
        return value

    async def _await(self, record: Record, awaited: Any, level: int, end: Any) -> Any:
        try:
            value = await _delegate(self._steps(record, awaited, level))
        except BaseException as error:
            end(error)
            raise
        calls.add_item(self._tree, record, value)
        end(None)
        return value

    async def _aiterate(
        self, record: Record, items: Any, _: int, end: Any
    ) -> AsyncGenerator[Any, Any]:
        sent = None
        try:
            with suppress(StopAsyncIteration):
                while True:
                    item = await items.asend(sent)
                    calls.add_item(self._tree, record, item)
                    sent = yield item
        except BaseException as error:
            end(error)
            await items.aclose()
            raise
        end(None)

    def _save(self, record: Record) -> None:
        with suppress(OSError, ValueError, RecursionError):
            line, name = f"{_dumps(record)}\n".encode(), record["function"]
            self._bytes[name] = self._bytes.get(name, 0) + len(line)
            room = MAX_BYTES if self._wanted is None and name else 1.3 * MAX_BYTES
            if os.fstat(self._file).st_size + len(line) <= room:
                _write(self._file, line)


@coroutine
def _delegate(steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    return (yield from steps)


def _as_property(cached: Any, name: str) -> tuple[Any, Any]:
    """The original's property was watched at each use, so a cached one has to be as well."""

    def read(it: object) -> Any:
        return vars(it)[name] if name in vars(it) else cached.__get__(it)

    return read, lambda it, value: it.__dict__.update({name: value})


def _means(given: str, name: str) -> bool:
    return name == given or name.endswith(f".{given}") or name.startswith(f"{given}.")


def _is_function(value: object) -> bool:
    kind = type(value).__name__
    return "function" in kind or kind in ("_lru_cache_wrapper", "CPUDispatcher")


def start(folder: str, tree: str) -> None:
    with open(f"{folder}/order", "rb") as file:  # noqa: PTH123
        Recorder(json.load(file), tree, folder).start()
