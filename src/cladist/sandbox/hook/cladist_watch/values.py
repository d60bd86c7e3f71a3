"""Describes any value as JSON, so that two processes' answers can be compared in a third.

A description is a plain scalar, or ``[type, layout, content]``. ``evaluate/behaviour/compare.py``
reads them. Describing never consumes an iterator, and reads properties only when it probes.
"""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from hashlib import sha1
from itertools import islice
from math import isfinite
from operator import attrgetter
from typing import Any

UNKNOWN = ["", "?", None]
"""Stands for what was not looked at, and agrees with everything."""
TEMPORARY = rf"(?:{re.escape(os.environ.get('TMPDIR', '/tmp'))}|/tmp)/"

_LONG = 300
_HEAD = 40
_BLOCKS = 64
_MOST_ITEMS = 10_000
_MOST_NODES = 100_000
_MOST_DEPTH = 40
_LONGEST_TEXT = 2_000
_ADDRESS = re.compile(r"\b0x[0-9a-f]{6,}|\bid='\d+'")
_RANDOM_NAME = re.compile(rf"{TEMPORARY}(?:pytest-of-[^/]+/)?[\w-]+")
_SEQUENCES = ("deque", "array", "dict_values", "dict_keys", "dict_items")
_RECORDS = ("SimpleNamespace", "Namespace")
_PLAIN: dict[type, Any] = {int: int.__int__, float: float.__float__, str: str.__str__}
_dumps = json.dumps


def digest(data: str | bytes) -> str:
    raw = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    return sha1(raw, usedforsecurity=False).hexdigest()[:16]


def is_in(tree: str, path: object) -> bool:
    return isinstance(path, str) and path.startswith(f"{tree}/") and "-packages/" not in path


def is_temporary(tree: str, path: str) -> bool:
    return bool(_RANDOM_NAME.match(path)) and not f"{path}/".startswith(f"{tree}/")


@cache
def is_own(tree: str, kind: Any) -> bool:
    """Tell whether a class is the repository's."""
    module = sys.modules.get(getattr(kind, "__module__", ""))
    return module is None or is_in(tree, getattr(module, "__file__", None))


@cache
def _name(kind: type) -> str:
    """A class that moves to another file stays the same. None can pass for a built-in one."""
    built_in = kind.__module__ == "builtins" and not kind.__flags__ & 512
    library = kind.__module__.partition(".")[0]
    if library == "numpy":
        return f"numpy.{kind.__name__}"
    return kind.__name__ if built_in else f"class {kind.__name__}"


@cache
def _attributes(kind: type) -> tuple[list[str], list[str]]:
    """Return a class's public slots, and its public properties."""
    found = [it for base in kind.__mro__[:-1] for it in vars(base).items() if it[0][:1] != "_"]
    slots = [name for name, it in found if type(it).__name__ == "member_descriptor"]
    return slots, [name for name, it in found if isinstance(it, (property, cached_property))]


class Describer:
    """Describes one value, within a limit on its effort."""

    def __init__(self, tree: str, probes: int = 0) -> None:
        """So many of the repository's objects are also asked what they show of themselves."""
        self._tree, self._left, self._probes = tree, _MOST_NODES, probes
        self._seen: dict[int, object] = {}
        self._floats: list[float] | None = None
        """Inside a long sequence, floats are set aside, since they need not agree exactly."""
        self._objects = 0

    def __call__(self, value: Any) -> Any:
        try:
            return self._describe(value, 0)
        except Exception:  # noqa: BLE001 (a user's object may raise anything)
            return UNKNOWN

    def _describe(self, value: Any, depth: int) -> Any:
        kind: Any = type(value)
        self._left -= 1
        if value is None or kind is bool:
            return value
        if kind is int:
            return value if value.bit_length() < 2000 else ["int", "exact", digest(hex(value))]
        if kind is float:
            if self._floats is None or not isfinite(value):
                return value
            self._floats.append(value)
            return 0.0
        if kind is str:
            if value[:1] == "/" and is_temporary(self._tree, value):
                value = _RANDOM_NAME.sub("TMP", value, count=1)
            if len(value) <= _LONGEST_TEXT:
                return value
            return ["str", "exact", f"{value[:200]!r}... ({len(value)}, {digest(value)})"]
        if self._left < 0 or depth > _MOST_DEPTH:
            self._objects += 1
            return UNKNOWN
        return self._other(value, _name(kind), depth + 1)

    def _other(self, value: Any, name: str, depth: int) -> Any:
        kind: Any = type(value)
        if isinstance(value, (list, tuple)):
            return self._sequence(name, value, depth)
        if isinstance(value, dict):
            if kind.__name__ == "OrderedDict":
                return self._sequence(name, list(value.items()), depth)
            return self._mapping(name, value, depth)
        if isinstance(value, (set, frozenset)):
            return self._mapping(name, dict.fromkeys(value), depth)
        if isinstance(value, (bytes, bytearray, memoryview)):
            data = bytes(value)
            return [name, "exact", f"{data[:100]!r} ({len(data)}, {digest(data)})"]
        library = kind.__module__.partition(".")[0]
        if library in ("numpy", "pandas", "scipy", "torch", "jaxlib") and (
            found := self._numeric(value, name, depth)
        ):
            return found
        if library == "pathlib" and isinstance(value, os.PathLike):
            return [name, "scalar", self._describe(str(value), depth)]
        if isinstance(value, complex):
            return [name, "floats", [value.real, value.imag]]
        for base, plain in _PLAIN.items():
            if isinstance(value, base):
                return [name, "scalar", self._describe(plain(value), depth)]
        if library == "_io" and hasattr(value, "getvalue"):
            return [name, "scalar", self._describe(value.getvalue(), depth)]
        if kind.__name__ in _SEQUENCES and not is_own(self._tree, kind):
            return self._sequence(name, list(value), depth)
        if isinstance(value, Iterator):
            return ["iterator", "exact", ""]
        if isinstance(value, type):
            return ["type", "exact", value.__name__]
        if callable(value) and not is_own(self._tree, kind):
            return ["function", "exact", ""]
        return self._object(value, name, depth)

    def _object(self, value: Any, name: str, depth: int) -> Any:
        """What is private is the code's own business, unless the object's repr shows it."""
        kind: Any = type(value)
        own = is_own(self._tree, kind) or kind.__name__ in _RECORDS
        has_repr = kind.__repr__ is not object.__repr__
        if has_repr and not own:
            return [name, "exact", _ADDRESS.sub("", repr(value))[:_LONGEST_TEXT]]
        self._objects += 1
        if id(value) in self._seen:
            return UNKNOWN
        self._seen[id(value)] = value
        slots, properties = _attributes(kind)
        held = {key: it for key, it in getattr(value, "__dict__", {}).items() if key[:1] != "_"}
        held.update({slot: getattr(value, slot) for slot in slots if hasattr(value, slot)})
        found = {key: self._describe(held[key], depth if own else depth + 12) for key in held}
        if has_repr and not found:
            found["(repr)"] = _ADDRESS.sub("", repr(value))[:_LONGEST_TEXT]
        found.update(dict.fromkeys(properties, UNKNOWN))
        if own and self._probes > 0:
            found.update(self._probed(value, properties, depth))
        return [name, "object", found]

    def _probed(self, value: Any, properties: list[str], depth: int) -> dict[str, Any]:
        """What a probe gives is not probed in turn, since properties can lead anywhere."""
        ways: dict[str, Any] = {name: attrgetter(name) for name in properties}
        if hasattr(type(value), "__len__"):
            ways["__len__()"] = len
        if hasattr(type(value), "__iter__"):
            ways["__iter__()"] = lambda it: list(islice(it, _LONG))
        left, self._probes, found = self._probes - 1, 0, {}
        for name, way in ways.items():
            try:
                found[name] = self._describe(way(value), depth)
            except Exception as error:  # noqa: BLE001 (that is its answer)
                found[name] = ["error", "exact", type(error).__name__]
        self._probes = left
        return found

    def _mapping(self, name: str, value: Mapping[Any, Any], depth: int) -> Any:
        pairs = [(self._key(key, depth), item) for key, item in value.items()]
        if len(pairs) > _LONG:
            return self._sequence(name, sorted(pairs, key=lambda pair: pair[0]), depth)
        if self._floats is not None:
            pairs.sort(key=lambda pair: pair[0])
        return [name, "map", {key: self._describe(item, depth) for key, item in pairs}]

    def _key(self, key: Any, depth: int) -> str:
        if isinstance(key, float):
            return f"{key:.8g}"
        if type(key) in (str, int, bool, bytes) or key is None:
            return repr(key)
        if isinstance(key, (tuple, frozenset)):
            parts = [self._key(each, depth) for each in key]
            return f"({', '.join(parts if isinstance(key, tuple) else sorted(parts))})"
        found = Describer(self._tree)._describe(key, max(depth, _MOST_DEPTH - 2))
        return _dumps(found, sort_keys=True)

    def _sequence(self, name: str, items: Sequence[Any], depth: int) -> Any:
        if len(items) <= _LONG:
            return [name, "list", [self._describe(item, depth) for item in items]]
        kinds, floats = set(map(type, items)), []
        if kinds <= {int, str, bool, type(None)}:
            texts = list(map(repr, items))
        elif kinds == {float} and isfinite(sum(items)):
            texts, floats = [], list(items)
        else:
            outer, self._floats, objects, seen = self._floats, floats, self._objects, {**self._seen}
            left, texts = self._left, []
            for item in items[:: len(items) // _MOST_ITEMS + 1]:
                texts.append(_dumps(self._describe(item, depth)))
                if self._objects > objects or self._left < left // 3:
                    break
            self._floats = outer
            if self._objects > objects:  # a digest could not overlook an added attribute
                self._seen, self._left = seen, left
                some = [self._describe(it, depth) for it in items[:: len(items) // _LONG + 1]]
                return [name, "long", {"length": len(items), "some": some}]
        head = [self._describe(item, depth) for item in items[:_HEAD]]
        content = {"length": len(items), "some": head, "order": digest("\n".join(texts))}
        content["bag"] = digest("\n".join(sorted(texts)))
        return [name, "long", {**content, "sums": self._aside(_sums(floats))}]

    def _aside(self, floats: list[float]) -> list[float]:
        if self._floats is None:
            return floats
        self._floats += filter(isfinite, floats)
        return [0.0 if isfinite(it) else it for it in floats]

    def _numeric(self, value: Any, name: str, depth: int) -> Any:
        """Describe an array, a table or a sparse matrix, or return None."""
        numpy, kind = sys.modules["numpy"], type(value).__name__
        if isinstance(value, numpy.generic):
            if value.dtype.kind == "f" and value.dtype.itemsize < 8:
                return [name, "singles", self._aside([float(value)])]
            return [name, "scalar", self._describe(value.item(), depth)]
        if kind == "DataFrame":
            columns = [value.iloc[:, at].to_numpy() for at in range(value.shape[1])]
            parts = {"columns": list(value.columns), "index": value.index, "values": columns}
            parts["dtypes"] = list(map(str, value.dtypes))
        elif kind == "Series":
            parts = {"index": value.index, "values": value.to_numpy(), "dtype": str(value.dtype)}
            parts["name"] = value.name
        elif kind.endswith(("Index", "Array", "Categorical")) and hasattr(value, "to_numpy"):
            name, parts = "Index", {"values": value.to_numpy()}
        elif hasattr(value, "tocsr"):
            rows = value.tocsr(copy=True)
            rows.sum_duplicates()
            rows.eliminate_zeros()
            parts = {"shape": rows.shape, "values": rows.data}
            parts.update(columns=rows.indices.astype(int), rows=rows.indptr.astype(int))
        elif kind in ("Tensor", "ArrayImpl"):
            parts = {"values": numpy.asarray(value.detach().cpu() if kind == "Tensor" else value)}
        elif kind == "MaskedArray":
            parts = {"values": value.filled(0), "mask": numpy.ma.getmaskarray(value)}
        elif isinstance(value, numpy.ndarray):
            dtype = "str" if value.dtype.kind == "U" else str(value.dtype)
            content = {"dtype": dtype, "shape": str(value.shape)}
            flat = numpy.asarray(value).ravel()
            return [name, "object", {**content, "flat": self._array(numpy, flat, depth)}]
        else:
            return None
        return [name, "object", {key: self._describe(it, depth) for key, it in parts.items()}]

    def _array(self, numpy: Any, flat: Any, depth: int) -> Any:
        if flat.dtype.kind == "c":
            flat = numpy.stack([flat.real, flat.imag], axis=1).ravel()
        if flat.dtype.kind == "f":
            layout = "floats" if flat.dtype.itemsize >= 8 else "singles"
            if flat.size <= _LONG:
                return ["", layout, self._aside(flat.astype(float).tolist())]
            finite = numpy.isfinite(flat)
            blocks = numpy.array_split(numpy.where(finite, flat, 0).astype(float), _BLOCKS)
            sums = [float(it @ numpy.linspace(1, 2, it.size)) for it in blocks]
            sums += [float(abs(it).sum()) for it in blocks]
            content = {
                "head": ["", layout, self._aside(flat[:_HEAD].astype(float).tolist())],
                "sums of its blocks": ["", layout, self._aside(sums)],
                "NaNs and infinities": digest(numpy.flatnonzero(~finite).tobytes()),
            }
            return ["", "object", content]
        if flat.size > _MOST_ITEMS and flat.dtype.kind in "iub":
            return ["", "exact", f"{flat[:8].tolist()}... ({digest(flat.tobytes())})"]
        return self._sequence("", flat.tolist(), depth)


def _sums(floats: list[float]) -> list[float]:
    """Return sums by block, which show a wrong or a moved number."""
    size = len(floats) // _BLOCKS + 1
    blocks = [floats[at : at + size] for at in range(0, len(floats), size)]
    return [
        total for block in blocks for total in (sum(block), sum(block[::2]), sum(map(abs, block)))
    ]
