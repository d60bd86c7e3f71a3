"""Values as bytes, for another process. Decoding runs none of the sender's code.

The types are a closed table: Python's plain ones here, and the rest in ``composites``. An
instance of a subclass is sent as its base. For anything else the caller's ``refer`` may give a
value that stands for it, such as a handle's number or a type's name, which the other side's
``resolve`` is then given.
"""

from __future__ import annotations

import struct
from array import array
from collections.abc import Callable, Collection
from itertools import accumulate, chain
from typing import Any, NoReturn

from cladist.evaluate.child import composites
from cladist.evaluate.child.composites import Unsendable

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 64

Hook = Callable[[Any], Any]

_NONE, _TRUE, _FALSE, _INT, _LONG, _FLOAT, _STR, _BYTES, _DICT, _COMPOSITE, _REFERENCE = range(11)
_LIST, _TUPLE, _SET, _FROZENSET = range(11, 15)
_TAGS: dict[type, int] = {list: _LIST, tuple: _TUPLE, set: _SET, frozenset: _FROZENSET}
_COLLECTIONS = {tag: kind for kind, tag in _TAGS.items()}
# Many items of one type are laid out together, which takes no Python step for each.
_MANY = 8
_MIXED, _INTS, _FLOATS, _STRS = 0, _INT, _FLOAT, _STR

_TAGGED_INT, _TAGGED_FLOAT, _TAGGED_SIZE = map(struct.Struct, ("<Bq", "<Bd", "<BI"))
_pack_int, _pack_float, _pack_size = _TAGGED_INT.pack, _TAGGED_FLOAT.pack, _TAGGED_SIZE.pack
_int_at, _float_at, _size_at = (struct.Struct(f"<x{code}").unpack_from for code in "qdI")

# Each takes the base's own content, whatever the subclass overrides.
_BASES: dict[type, Hook] = {
    int: int.__int__,
    float: float.__float__,
    str: str.__str__,
    bytes: lambda value: bytes(memoryview(value)),
    list: list.copy,
    tuple: lambda value: tuple(tuple.__iter__(value)),
    set: set,
    frozenset: frozenset,
    dict: lambda value: dict(dict.items(value)),
}


class BadValue(ValueError):
    """Data that is malformed, too large or too deeply nested."""


class Exact:
    """Wraps a ``refer`` hook, which is then also given the instances of a user's subclasses."""

    def __init__(self, refer: Hook) -> None:
        self._refer = refer

    def __call__(self, value: object) -> Any:
        return self._refer(value)


class Loose(Exact):
    """Wraps a ``refer`` hook where a value that would lose a part is better sent than refused."""


def refuse(value: object) -> NoReturn:
    kind = type(value)
    name = f"{kind.__module__.partition('.')[0]}.{kind.__qualname__}".removeprefix("builtins.")
    raise Unsendable(
        f"A value of type {name} cannot be sent between the evaluator and the program. Convert "
        "it to numbers, texts, bytes, lists, tuples, sets, dicts, NumPy arrays, SciPy sparse "
        "matrices or pandas tables."
    )


def _unexpected(_: object) -> NoReturn:
    raise BadValue("it holds a reference")


def encode(value: object, refer: Hook = refuse) -> bytearray:
    """Return a value's bytes. Raise Unsendable or BadValue if it has none."""
    out = bytearray()
    if type(value) is tuple:  # a call's arguments, one step sooner
        _write_items(out, _TUPLE, value, refer, 1)
    else:
        _write(out, value, refer, 0)
    if len(out) > MAX_BYTES:
        _too_large()
    return out


def decode(data: bytes | bytearray, resolve: Hook = _unexpected, start: int = 0) -> Any:
    """Return the value that the data holds from ``start`` on, or raise BadValue."""
    try:
        value, end = _read(data, start, resolve, 0)
    except BadValue:
        raise
    except Exception as error:  # libraries refuse bad parts in ways of their own
        raise BadValue(f"the data is malformed ({type(error).__name__}: {error})") from error
    if end != len(data):
        raise BadValue("the data is malformed (its length is wrong)")
    return value


def _too_large() -> NoReturn:
    raise BadValue(f"the data is larger than {MAX_BYTES // 2**20} MB")


def _too_deep() -> NoReturn:
    raise BadValue(f"the data is nested more than {MAX_DEPTH} deep, or contains itself")


def _write(out: bytearray, value: Any, refer: Hook, depth: int) -> None:
    kind = type(value)
    if kind is int:
        if -(2**63) <= value < 2**63:
            out += _pack_int(_INT, value)
        else:
            size = value.bit_length() // 8 + 1
            _write_bytes(out, _LONG, value.to_bytes(size, "little", signed=True))
    elif kind is float:
        out += _pack_float(_FLOAT, value)
    elif kind is bool:
        out.append(_TRUE if value else _FALSE)
    elif value is None:
        out.append(_NONE)
    elif kind is str:
        _write_bytes(out, _STR, value.encode("utf-8", "surrogatepass"))
    elif kind is bytes:
        _write_bytes(out, _BYTES, value)
    elif depth >= MAX_DEPTH:
        _too_deep()
    elif kind in _TAGS:
        _write_items(out, _TAGS[kind], value, refer, depth + 1)
    elif kind is dict:
        _write_items(out, _DICT, value.keys(), refer, depth + 1)
        _write_items(out, _DICT, value.values(), refer, depth + 1)
    else:
        _write_other(out, value, refer, depth)


def _write_bytes(out: bytearray, tag: int, data: bytes) -> None:
    if len(out) + len(data) > MAX_BYTES:
        _too_large()
    out += _pack_size(tag, len(data))
    out += data


def _write_other(out: bytearray, value: Any, refer: Hook, depth: int) -> None:
    bases = type(value).__mro__
    if type(refer) is not Loose:
        composites.require_whole(value)
    if type(refer) is Exact and bases[0].__module__.partition(".")[0] not in composites.LIBRARIES:
        bases = ()
    for base in bases:
        if base in _BASES:
            return _write(out, _BASES[base](value), refer, depth)
        if parts := composites.take_apart(base, value):
            return _write_items(out, _COMPOSITE, parts, refer, depth + 1)
    out.append(_REFERENCE)
    return _write(out, refer(value), refuse, depth + 1)


def _write_items(out: bytearray, tag: int, items: Collection[Any], refer: Hook, depth: int) -> None:
    if len(out) > MAX_BYTES:
        _too_large()
    out += _pack_size(tag, len(items))
    if len(items) >= _MANY:
        kinds = set(map(type, items))
        if len(kinds) == 1 and _write_alike(out, kinds.pop(), items, refer, depth):
            return
        out.append(_MIXED)
    for item in items:
        _write(out, item, refer, depth)


def _write_alike(
    out: bytearray, kind: type, items: Collection[Any], refer: Hook, depth: int
) -> bool:
    if kind is float:
        _write_bytes(out, _FLOATS, array("d", items).tobytes())
    elif kind is int and min(items) >= -(2**63) and max(items) < 2**63:
        _write_bytes(out, _INTS, array("q", items).tobytes())
    elif kind is str or kind in _TAGS:
        sizes = array("I", map(len, items))
        if sum(sizes) > MAX_BYTES // (1 if kind is str else 8):
            _too_large()
        _write_bytes(out, _TAGS.get(kind, _STRS), sizes.tobytes())
        joined = "".join(items) if kind is str else list(chain.from_iterable(items))
        _write(out, joined, refer, depth)
    else:
        return False
    return True


def _read(data: bytes | bytearray, at: int, resolve: Hook, depth: int) -> tuple[Any, int]:
    tag = data[at]
    if tag == _INT:
        return _int_at(data, at)[0], at + 9
    if tag == _FLOAT:
        return _float_at(data, at)[0], at + 9
    if tag <= _FALSE:
        return (None, True, False)[tag], at + 1
    if tag <= _BYTES:
        content, at = _read_bytes(data, at)
        if tag == _STR:
            return content.decode("utf-8", "surrogatepass"), at
        return content if tag == _BYTES else int.from_bytes(content, "little", signed=True), at
    if depth >= MAX_DEPTH:
        _too_deep()
    if tag == _REFERENCE:
        reference, at = _read(data, at + 1, _unexpected, depth + 1)
        return resolve(reference), at
    items, at = _read_items(data, at, resolve, depth + 1)
    if tag == _DICT:
        values, at = _read_items(data, at, resolve, depth + 1)
        if len(values) != len(items):
            raise BadValue("a dict's keys and values do not match")
        return dict(zip(items, values)), at  # noqa: B905 (Python 3.9)
    if tag == _COMPOSITE:
        return composites.put_together(*items), at
    return items if tag == _LIST else _COLLECTIONS[tag](items), at


def _read_bytes(data: bytes | bytearray, at: int) -> tuple[bytes, int]:
    end = at + 5 + _size_at(data, at)[0]
    if end > len(data):
        raise BadValue("the data is cut short")
    return bytes(memoryview(data)[at + 5 : end]), end


def _read_items(
    data: bytes | bytearray, at: int, resolve: Hook, depth: int
) -> tuple[list[Any], int]:
    (count,) = _size_at(data, at)
    at += 5
    if count >= _MANY:
        if data[at] != _MIXED:
            return _read_alike(data, at, resolve, depth)
        at += 1
    items = []
    for _ in range(count):
        item, at = _read(data, at, resolve, depth)
        items.append(item)
    return items, at


def _read_alike(
    data: bytes | bytearray, at: int, resolve: Hook, depth: int
) -> tuple[list[Any], int]:
    layout = data[at]
    content, at = _read_bytes(data, at)
    if layout in (_INTS, _FLOATS):
        return array("q" if layout == _INTS else "d", content).tolist(), at
    edges = list(accumulate(array("I", content), initial=0))
    joined, at = _read(data, at, resolve, depth)
    if type(joined) is not (str if layout == _STRS else list) or len(joined) != edges[-1]:
        raise BadValue("the lengths of its parts are wrong")
    parts = map(joined.__getitem__, map(slice, edges, edges[1:]))
    return list(parts if layout in (_STRS, _LIST) else map(_COLLECTIONS[layout], parts)), at
