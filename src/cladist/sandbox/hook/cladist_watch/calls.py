"""Makes one call, and notes all that it does: its result, exception, output and arguments."""

from __future__ import annotations

import dis
import sys
from collections.abc import Callable
from time import perf_counter, process_time
from types import TracebackType
from typing import Any

from .sharing import sharing
from .values import Describer, is_in

Record = dict[str, Any]

_MOST_OUTPUT = 4_000
ALL_ITEMS = 1_000
_RAISE = dis.opmap["RAISE_VARARGS"]
_MUTABLE = ("list", "dict", "set", "bytearray", "ndarray", "DataFrame")
set_up_s = [0.0]
"""The time so far in imports and in Numba's compiler, which a first call may pay for the rest."""


class _Tee:
    def __init__(self, stream: Any) -> None:
        self._stream, self.text = stream, ""

    def write(self, text: str) -> Any:
        if len(self.text) < _MOST_OUTPUT:
            self.text += str(text)
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def describe_arguments(tree: str, args: Any, kwargs: Any, probes: int = 0) -> Any:
    return [Describer(tree, probes)(it) for it in (*args, *([kwargs] if kwargs else ()))]


def describe_error(tree: str, error: BaseException) -> list[Any]:
    """Return its type, and its message if the repository's code wrote that."""
    last: TracebackType | None = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    code = last and last.tb_frame.f_code
    meant = (
        last and code and is_in(tree, code.co_filename) and code.co_code[last.tb_lasti] == _RAISE
    )
    return [type(error).__name__, str(error)[:_MOST_OUTPUT] if meant else None]


def call(tree: str, record: Record, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Return or raise what the function does. The record has its arguments already."""
    tees = {name: _Tee(getattr(sys, name)) for name in ("stdout", "stderr")}
    vars(sys).update(tees)
    wall_s, cpu_s, before_s = perf_counter(), process_time(), set_up_s[0]
    try:
        try:
            result = function(*args, **kwargs)
        finally:
            spent_s = set_up_s[0] - before_s
            record["wall_s"] = max(perf_counter() - wall_s - spent_s, 1e-7)
            record["cpu_s"] = max(process_time() - cpu_s - spent_s, 1e-7)
            for name, tee in tees.items():
                if getattr(sys, name) is tee:
                    setattr(sys, name, tee._stream)
            record["output"] = "".join(tee.text for tee in tees.values())[:_MOST_OUTPUT]
    except Exception as error:
        record["raised"] = describe_error(tree, error)
        raise
    record["result"] = Describer(tree)(result)
    if type(result).__name__ in _MUTABLE:
        record["is_argument"] = any(result is it for it in (*args, *kwargs.values()))
    if isinstance(result, (list, tuple, dict)) or type(result).__name__ == "ndarray":
        record["shares"] = sharing(result, [*args, *kwargs.values()])
    return result


def finish(tree: str, record: Record, args: Any, kwargs: Any) -> None:
    if (after := describe_arguments(tree, args, kwargs)) != record["arguments"]:
        record["after"] = after


def add_item(tree: str, record: Record, item: object) -> None:
    count = record["count"] = record.get("count", 0) + 1
    if count <= 2 * ALL_ITEMS:
        record["items"].append(Describer(tree)(item))


def kind_of(result: object) -> str | None:
    """Name the kind of a result that has yet to be computed."""
    kind = type(result)
    if kind.__name__ in ("coroutine", "async_generator"):
        return kind.__name__
    plain = kind.__module__ in ("builtins", "itertools") or kind.__name__ == "generator"
    return "iterator" if plain and hasattr(kind, "__next__") else None
