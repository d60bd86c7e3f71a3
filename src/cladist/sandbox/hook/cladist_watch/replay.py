"""Asks the code for its answers to kept inputs, or has the original make new inputs from them."""

from __future__ import annotations

import asyncio
import inspect
import json
import os
import pickle
import re
import signal
import sys
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from importlib import import_module
from itertools import islice, zip_longest
from random import Random
from time import perf_counter
from typing import Any

from . import calls, variations
from .calls import Record
from .inputs import load_unbuilt, show_arguments
from .lines import LineCoverage
from .values import Describer

Case = dict[str, Any]
_MOST_ITEMS = 2_000
_VARIED, _MOST_CASES, _MOST_BYTES = 60, 600, 6 * 2**20
_PROBES, _PROBING_S = 20, 0.5
_slow_to_probe: set[str] = set()
_ORDER = re.compile(r"sorted|ascend|descend|increas|monoton|bisect|binary|merge", re.IGNORECASE)


class _TooSlow(BaseException):
    pass


def _interrupt(*_: object) -> None:
    raise _TooSlow


def _function(case: Case) -> Any:
    sys.path[:] = case["path"]
    os.chdir(case["folder"])
    home, name = case["address"]
    if home == "__main__":
        home = case["function"].partition(":")[0].rpartition("/")[2].removesuffix(".py")
    *owners, last = name.split(".")
    found = getattr(owner := reduce(getattr, owners, import_module(home)), last)
    if isinstance(found, property):
        return lambda it: getattr(it, last)
    return (
        (lambda _, *a, **k: found(*a, **k))
        if getattr(found, "__self__", 0) is owner and owners
        else found
    )


async def _drain(result: Any, kind: str) -> list[Any]:
    if kind == "coroutine":
        return [await result]
    items = []
    async for item in result:
        items.append(item)
        if len(items) >= _MOST_ITEMS:
            break
    return items


def _probe(tree: str, record: Record, result: object, args: Any, kwargs: Any) -> None:
    """An object may keep its answer in private, so read its properties, length and items."""
    if record["function"] in _slow_to_probe or '"class ' not in json.dumps(record):
        return
    try:
        signal.setitimer(signal.ITIMER_REAL, _PROBING_S)
        arguments = calls.describe_arguments(tree, args, kwargs, _PROBES)
        record["probed"] = {"result": Describer(tree, _PROBES)(result), "after": arguments}
    except _TooSlow:
        _slow_to_probe.add(record["function"])


def _answer(tree: str, case: Case, limit_s: float) -> Record:
    record: Record = {"function": case["function"]}
    signal.setitimer(signal.ITIMER_REAL, limit_s)
    try:
        function, (args, kwargs) = _function(case), pickle.loads(b64decode(case["data"]))
        record["arguments"] = calls.describe_arguments(tree, args, kwargs)
        result = calls.call(tree, record, function, args, kwargs)
        if kind := calls.kind_of(result):
            record.update(result=[kind, "exact", ""], items=[])
            began_s = perf_counter()
            items = result if kind == "iterator" else asyncio.run(_drain(result, kind))
            for item in islice(items, _MOST_ITEMS):
                calls.add_item(tree, record, item)
            record.update(ended=True, wall_s=record["wall_s"] + perf_counter() - began_s)
        calls.finish(tree, record, args, kwargs)
        _probe(tree, record, result, args, kwargs)
    except _TooSlow:
        record["raised"] = ["a timeout", None]
    except (Exception, SystemExit) as error:  # noqa: BLE001 (whatever it raises is its answer)
        record["raised"] = calls.describe_error(tree, error)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return record


def _derived(case: Case, order: dict[str, Any], rng: Random) -> Iterator[Case]:
    def with_arguments(arguments: variations.Arguments, role: str) -> Case:
        data = b64encode(pickle.dumps(arguments, protocol=4)).decode()
        return {**case, "data": data, "shown": show_arguments(*arguments), "role": role}

    with suppress(Exception, SystemExit):  # a class of the tests' own, say
        function, given = _function(case), load_unbuilt(b64decode(case["data"]))
        if order["make"] == "smaller":
            yield from (with_arguments(it, "varied") for it in variations.smaller(given))
            return
        yield with_arguments(given, "recorded")
        if order["make"] == "fresh":
            yield from (with_arguments(it, "near") for it in islice(variations.nearly(given), 2))
        for each in variations.asked_before(given, case["address"][1].rpartition(".")[2]):
            yield with_arguments(each, "varied")
        words = [case["address"][1], inspect.getdoc(function) or ""]
        words += getattr(getattr(function, "__code__", None), "co_varnames", ())
        ordered = bool(_ORDER.search(" ".join(words)))
        for _ in range(_VARIED):
            yield with_arguments(variations.varied(given, rng, ordered=ordered), "varied")


def _new_cases(tree: str, order: dict[str, Any]) -> Iterator[Record]:
    """Yield the inputs that the original takes, or refuses with an error of its own making."""
    rng, seen, size = Random(order["seed"]), set[object](), 0
    turns = zip_longest(*(_derived(case, order, rng) for case in order["cases"]))
    deadline_s = None
    for case in (case for turn in turns for case in turn if case):
        deadline_s = deadline_s or perf_counter() + order["seconds"]
        if perf_counter() > deadline_s or len(seen) >= _MOST_CASES or size > _MOST_BYTES:
            return
        if (key := (case["function"], case["data"])) not in seen:
            seen.add(key)
            record = _answer(tree, case, order["seconds"] / 4)
            if "arguments" in record and record.get("raised", (0, ""))[1] is not None:
                size += len(json.dumps(record := {**record, "case": case}))
                yield record


def main(order: dict[str, Any], tree: str, folder: str) -> None:
    signal.signal(signal.SIGALRM, _interrupt)
    lines = LineCoverage(tree, order["lines"], count=False)
    lines.start()
    answers = (_answer(tree, case, order["seconds"]) for case in order["cases"])
    with open(f"{folder}/calls", "a") as file:  # noqa: PTH123
        for record in _new_cases(tree, order) if order["make"] else answers:
            print(json.dumps(record), file=file, flush=True)
            if record.get("raised") == ["a timeout", None]:
                break
        print(json.dumps({"function": "", "lines": lines.seen}), file=file)
