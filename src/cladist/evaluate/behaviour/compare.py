"""Finds where two answers differ. They are descriptions, as ``cladist_watch.values`` makes them."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cladist.evaluate.behaviour.printed import answer_lines, masked

Record = Mapping[str, Any]
"""One call: its arguments, and all that it did."""

ORDER = " (order)"
_SINGLE_PRECISION = 1e-4
_NEAR_ZERO = 0.01
"""Of the tolerance, relative to the call's largest float: what cancellation may leave."""
_SHOWN = 200
_DECIMAL = re.compile(r"(-?\d+\.\d+(?:[eE][-+]?\d+)?|-?\d+[eE]-\d+)")


@dataclass(frozen=True, slots=True)
class Difference:
    kind: str
    """Where it is, without the positions in lists. Noise is known by this."""
    place: str
    expected: Any
    found: Any

    def __str__(self) -> str:
        if self.kind.endswith(ORDER):
            return f"{self.place} is in another order"
        return f"{self.place} is {show(self.found)}, and the original's is {show(self.expected)}"


def show(value: Any) -> str:
    text = _spell(value)
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."


def _spell(value: Any) -> str:
    if not isinstance(value, list):
        return repr(value)
    name, layout, content = value
    name = name.removeprefix("class ")
    if layout in ("list", "floats", "singles"):
        items = ", ".join(map(_spell, content[:_SHOWN]))
        return {"list": f"[{items}]", "tuple": f"({items})"}.get(name, f"{name}([{items}])")
    if layout == "long":
        return f"{name} of {content['length']:,}: [{', '.join(map(_spell, content['some']))}, ...]"
    if layout in ("map", "object"):
        pairs = (key if name == "set" else f"{key}: {_spell(it)}" for key, it in content.items())
        return f"{name if name not in ('dict', 'set') else ''}{{{', '.join(pairs)}}}"
    if layout == "scalar":
        return f"{name}({_spell(content)})"
    return "..." if layout == "?" else str(content or name)


def _words(text: str) -> list[str]:
    return ["", "exact", text]


def _largest(value: Any) -> float:
    if isinstance(value, float):
        return abs(value) if math.isfinite(value) else 0
    if isinstance(value, dict):
        value = [it for key, it in value.items() if not key.startswith("sums")]
    return max(map(_largest, value), default=0) if isinstance(value, list) else 0


def _type_of(value: Any) -> str:
    return value[0] if isinstance(value, list) else type(value).__name__


def _layout(value: Any) -> str:
    return value[1] if isinstance(value, list) else "exact"


def _as_number(value: Any) -> Any:
    is_numpy = isinstance(value, list) and value[0].startswith("numpy.") and value[1] == "scalar"
    value = value[2] if is_numpy else value
    return value if type(value) in (int, float) else None


@dataclass(frozen=True, slots=True)
class Comparer:
    tolerance: float
    scale: float = 0
    any_number: bool = False
    """Whether 0 agrees with 0.0. An input that nobody has given says little about types."""

    def calls(self, expected: Record, found: Record) -> Iterator[Difference]:
        largest = _largest([expected.get("arguments"), expected.get("result")])
        within = replace(self, scale=max(self.scale, largest))
        was, now = expected.get("raised"), found.get("raised")
        if was or now:
            if not (was and now and was[0] == now[0] and was[1] in (None, now[1])):
                yield Difference("raised", "the outcome", _outcome(expected), _outcome(found))
                return
        else:
            yield from within.values(expected["result"], found.get("result"), "the result")
        if expected.get("is_argument") != found.get("is_argument", expected.get("is_argument")):
            said = (
                _words("its argument" if it["is_argument"] else "a new object")
                for it in (expected, found)
            )
            yield Difference("is_argument", "the result", *said)
        for other, shares in expected.get("shares", {}).items():
            if found.get("shares", {}).get(other) and not shares:
                how = _words(f"sharing a part that can be changed with {other}")
                yield Difference("shares", "the result", _words("not"), how)
        if "items" in expected and "items" in found:
            items = [expected["items"], found["items"]]
            if not (expected.get("ended") and found.get("ended")):
                items = [it[: min(map(len, items))] for it in items]
            elif (counts := [it.get("count", 0) for it in (expected, found)])[0] != counts[1]:
                yield Difference("count", "the number of items that it yields", *counts)
            yield from within.values(
                ["", "list", items[0]], ["", "list", items[1]], "what it gives"
            )
        if "after" in expected or "after" in found:
            after = (it.get("after", it.get("arguments", [])) for it in (expected, found))
            for at, (old, new) in enumerate(zip(*after, strict=False), start=1):
                yield from within.values(old, new, f"after the call, argument {at}")
        yield from within.texts(expected.get("output", ""), found.get("output", ""), "its output")
        yield from within.files(expected.get("files", {}), found.get("files", {}))
        if "probed" in expected and "probed" in found:
            yield from within.calls(expected["probed"], found["probed"])

    def files(self, old: Record, new: Record, again: Sequence[Record] = ()) -> Iterator[Difference]:
        """``again`` are the files of the original's other runs."""
        for name, was in old.items():
            place, now = f"the file {name} ", new.get(name, _words("not written"))
            if isinstance(was, str) and isinstance(now, str):
                yield from self.texts(was, now, place, [str(it.get(name)) for it in again])
            elif was is not None:
                yield from self.values(was, now, place)

    def agree(self, expected: list[Any], found: list[Any]) -> bool:
        old, new = (["tuple", "list", it] for it in (expected, found))
        return expected == found or not any(self.values(old, new, ""))

    def values(
        self, old: Any, new: Any, place: str, kind: str | None = None
    ) -> Iterator[Difference]:
        kind = place if kind is None else kind
        if any(isinstance(it, list) and it[1] == "?" for it in (old, new)):
            return
        numbers = _as_number(old), _as_number(new)
        if None not in numbers and (self.any_number or _type_of(old) == _type_of(new)):
            if not self._close(*numbers):
                yield Difference(kind, place, old, new)
        elif _type_of(old) != _type_of(new):
            types = (_words(f"{show(it):.60}, of type {_type_of(it)}") for it in (old, new))
            yield Difference(kind, place, *types)
        elif _layout(old) != _layout(new) or _layout(old) == "exact":
            if old != new:
                yield Difference(kind, place, old, new)
        else:
            yield from getattr(self, f"_{old[1]}")(old, new, place, kind)

    def _close(self, old: float, new: float) -> bool:
        if old == new or (isinstance(old, int) and isinstance(new, int)):
            return old == new
        floor = self.tolerance * _NEAR_ZERO * self.scale
        both_nan = math.isnan(old) and math.isnan(new)
        return both_nan or math.isclose(old, new, rel_tol=self.tolerance, abs_tol=floor)

    def _scalar(self, old: Any, new: Any, place: str, kind: str) -> Iterator[Difference]:
        return self.values(old[2], new[2], place, kind)

    def _floats(self, old: Any, new: Any, place: str, kind: str) -> Iterator[Difference]:
        """An array's rounding errors go by its largest number."""
        within = replace(self, scale=max(self.scale, _largest(old[2]) / _NEAR_ZERO))
        return within._list(old, new, place, kind)

    def _singles(self, old: Any, new: Any, place: str, kind: str) -> Iterator[Difference]:
        coarse = replace(self, tolerance=max(self.tolerance, _SINGLE_PRECISION))
        return coarse._floats(old, new, place, kind)

    def _list(self, old: Any, new: Any, place: str, kind: str) -> Iterator[Difference]:
        if len(old[2]) != len(new[2]):
            sizes = (_words(f"{len(it[2])} long: {show(it)}") for it in (old, new))
            yield Difference(kind, place, *sizes)
            return
        is_record = old[0] == "tuple" or len(set(map(_type_of, old[2]))) > 1 < 5 - len(old[2])
        found = [
            difference
            for at, (a, b) in enumerate(zip(old[2], new[2], strict=True))
            if a != b or isinstance(a, list) or type(a) is not type(b)
            for difference in self.values(
                a, b, f"{place}[{at}]", f"{kind}[{at if is_record else ''}]"
            )
        ]
        if found and sorted(map(_dump, old[2])) == sorted(map(_dump, new[2])):
            found = [Difference(kind + ORDER, place, old, new)]
        yield from found

    def _long(self, old: Any, new: Any, place: str, kind: str) -> Iterator[Difference]:
        was, now = old[2], new[2]
        if was["length"] != now["length"]:
            yield Difference(kind, f"the length of {place}", was["length"], now["length"])
        elif was.get("bag") == now.get("bag") and was.get("order") != now.get("order"):
            yield Difference(kind + ORDER, place, old, new)
        elif "bag" in was and "bag" in now:
            yield from self._list(["", "list", was["some"]], ["", "list", now["some"]], place, kind)
            before, after = (["", "floats", it["sums"]] for it in (was, now))
            if was["bag"] != now["bag"] or any(self.values(before, after, "")):
                said = _words("different further on"), _words("not")
                yield Difference(f"{kind}[]", place, *reversed(said))
        elif "bag" not in was and "bag" not in now:
            yield from self._list(["", "list", was["some"]], ["", "list", now["some"]], place, kind)

    def _map(self, old: Any, new: Any, place: str, kind: str) -> Iterator[Difference]:
        if old[2].keys() != new[2].keys():
            yield Difference(kind, place, old, new)
            return
        for key, value in old[2].items():
            named = key if len(old[2]) <= 12 else ""
            yield from self.values(value, new[2][key], f"{place}[{key}]", f"{kind}[{named}]")

    def _object(self, old: Any, new: Any, place: str, kind: str) -> Iterator[Difference]:
        """A further attribute breaks no caller."""
        for key, value in old[2].items():
            if key in new[2]:
                yield from self.values(value, new[2][key], f"{place}.{key}", f"{kind}.{key}")
            elif key != "(repr)" and value != ["", "?", None]:
                yield Difference(f"{kind}.{key}", f"{place}.{key}", value, _words("missing"))

    def texts(
        self, old: str, new: str, place: str, again: Sequence[str] = ()
    ) -> Iterator[Difference]:
        """Times and sizes are left out. A decimal may be off by one in its last digit."""
        if old == new:
            return
        answers = answer_lines(old, again)
        was, now = (masked(it, answers) for it in (old, new))
        shown = list(zip(old.split("\n"), new.split("\n"), strict=False))
        if len(was) != len(now):
            yield Difference(place, place, old[-_SHOWN:], new[-_SHOWN:])
        elif was != now and sorted(was) == sorted(now):
            yield Difference(place + ORDER, place, old, new)
        else:
            for at, (a, b) in enumerate(zip(was, now, strict=True)):
                line = f"{place}, line {at + 1},"
                for part in self._parts(a, b) if a != b else ():
                    yield Difference(line + part, line, *shown[min(at, len(shown) - 1)])

    def _parts(self, old: str, new: str) -> Iterator[str]:
        was, now = _DECIMAL.split(old), _DECIMAL.split(new)
        if len(was) != len(now):
            yield ""
            return
        for at, (a, b) in enumerate(zip(was, now, strict=True)):
            if at % 2 == 0 and a != b:
                words = re.split(r"(\W+)", a), re.split(r"(\W+)", b)
                if len(words[0]) != len(words[1]):
                    yield ""
                    return
                yield from (
                    f" {at}.{n};" * (n % 2 == 0)
                    for n, it in enumerate(zip(*words, strict=True))
                    if it[0] != it[1]
                )
            elif at % 2 and not self._close(float(a), float(b)):
                digits = len(a.partition(".")[2])
                if "e" in a.lower() or digits < 4 or abs(float(a) - float(b)) > 1.5 * 10**-digits:
                    yield f" {at};"


def _dump(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _outcome(record: Record) -> list[str]:
    if raised := record.get("raised"):
        return _words(
            f"{raised[0]}{f'({raised[1]!r:.150})' if raised[1] is not None else ''}, raised"
        )
    return _words(f"{show(record.get('result'))}, returned")
