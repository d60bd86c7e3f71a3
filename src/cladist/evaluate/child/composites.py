"""The types that the codec sends as a name and plainer parts.

Any part may have been forged, so each is checked before a library's compiled code trusts it.
A library is imported only when one of its values arrives.
"""

from __future__ import annotations

import re
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from importlib import import_module
from typing import Any

Parts = tuple[Any, ...]

LIBRARIES = (
    *("builtins", "collections", "fractions", "decimal", "datetime"),
    *("numpy", "scipy", "pandas"),
)
_FACTORIES = {it.__name__: it for it in (int, float, str, bool, list, tuple, set, dict)}
_DTYPE = re.compile(r"[<>|][biufcSUMm]\d+(\[\w+\])?|\|V\d+|\|O")
_SPARSE = re.compile(r"(csr|csc|coo|bsr|dia|dok|lil)_(array|matrix)")
_NULLABLE = re.compile(r"U?Int\d+|Float\d+|boolean|str|string")


class Unsendable(TypeError):
    """A value of a type that is not in the table."""


def take_apart(base: type, value: Any) -> Parts | None:
    """Return the name and parts of a value as an instance of ``base``, if that is in the table."""
    library = base.__module__.partition(".")[0]
    if library == "scipy" and _SPARSE.fullmatch(base.__name__):
        return ("sparse", base.__name__, *_sparse_parts(value))
    if library == "numpy" and issubclass(base, import_module("numpy").generic):
        return ("numpy.scalar", import_module("numpy").asarray(value))
    if (library, base.__name__) == ("numpy", "MaskedArray"):  # its base would lose the mask
        raise _unsendable("A MaskedArray", "Send its data and its mask.")
    name = f"{library}.{base.__name__}"
    return (name, *_TABLE[name][0](value)) if name in _TABLE else None


def require_whole(value: object) -> None:
    if isinstance(value, defaultdict) and value.default_factory and not _factory_name(value):
        raise _unsendable("A defaultdict with a factory of your own", "Convert it with dict().")


def put_together(name: str, *parts: Any) -> Any:
    return (_BUILT_ONLY[name] if name in _BUILT_ONLY else _TABLE[name][1])(*parts)


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(what)


def _unsendable(what: str, cure: str) -> Exception:
    return Unsendable(f"{what} cannot be sent between the evaluator and the program. {cure}")


def _made_by(module: str, name: str) -> Callable[..., Any]:
    return lambda *parts: getattr(import_module(module), name)(*parts)


def _factory_name(value: defaultdict[Any, Any]) -> str | None:
    return next((name for name, it in _FACTORIES.items() if it is value.default_factory), None)


def _defaultdict(factory: str | None, items: dict[Any, Any]) -> dict[Any, Any]:
    # Any other factory is the sender's code.
    return dict(items) if factory is None else defaultdict(_FACTORIES[factory], items)


def _fraction(numerator: int, denominator: int) -> Any:
    return import_module("fractions").Fraction(int(numerator), int(denominator))


# Dates and times


def _zone_part(zone: Any) -> Any:
    if zone is None:
        return None
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return name
    if (offset := zone.utcoffset(None)) is None:
        raise _unsendable(f"The time zone {zone!r}", "Use one of zoneinfo's.")
    return offset


def _zone(part: Any) -> Any:
    if isinstance(part, str):
        return import_module("zoneinfo").ZoneInfo(part)
    return None if part is None else import_module("datetime").timezone(part)


def _clock_parts(value: Any) -> Parts:
    return value.replace(tzinfo=None).isoformat(), _zone_part(value.tzinfo), value.fold


def _clock(name: str) -> Callable[..., Any]:
    def build(text: str, zone: Any, fold: int) -> Any:
        naive = getattr(import_module("datetime"), name).fromisoformat(text)
        return naive.replace(tzinfo=_zone(zone), fold=fold)

    return build


# NumPy


def _layout(dtype: Any) -> Any:
    if dtype.names is not None:
        return [(name, _layout(dtype[name].base), dtype[name].shape) for name in dtype.names]
    if not _DTYPE.fullmatch(dtype.str):
        raise _unsendable(f"An array of {dtype}", "Convert it with astype().")
    return dtype.str


def _dtype(layout: Any) -> Any:
    numpy = import_module("numpy")
    if isinstance(layout, list):
        return numpy.dtype([(name, _dtype(inner), shape) for name, inner, shape in layout])
    _require(_DTYPE.fullmatch(layout), "an array's type is unknown")
    return numpy.dtype(layout)


def _array_parts(value: Any) -> Parts:
    array = import_module("numpy").ndarray.view(value, import_module("numpy").ndarray)
    layout, order = _layout(array.dtype), "F" if array.flags.fnc else "C"
    if array.dtype.hasobject:
        return layout, array.shape, order, array.ravel(order).tolist()
    if array.dtype.names is not None:
        array = array.astype(_dtype(layout))  # without padding
    return layout, array.shape, order, array.tobytes(order)


def _array(layout: Any, shape: tuple[int, ...], order: str, content: Any) -> Any:
    numpy, dtype = import_module("numpy"), _dtype(layout)
    if dtype.hasobject:
        _require(type(content) is list, "an array of objects has no items")
        flat = numpy.empty(len(content), dtype)
        for index, item in enumerate(content):
            flat[index] = item
    elif dtype.kind == "b":  # a byte above 1 would be true and also count as more than 1
        flat = numpy.frombuffer(content, "u1") != 0
    else:
        flat = numpy.frombuffer(bytearray(memoryview(content)), dtype)
    return flat.reshape(shape, order=order)


def _viewed_as(name: str) -> Callable[..., Any]:
    return lambda *parts: _array(*parts).view(getattr(import_module("numpy"), name))


def _scalar(array: Any) -> Any:
    _require(_is_array(array) and not array.ndim, "a NumPy scalar has dimensions")
    return array[()]


def _is_array(value: object) -> bool:
    return type(value) is import_module("numpy").ndarray


# SciPy


def _sparse_parts(matrix: Any) -> Parts:
    if matrix.format in ("csr", "csc"):
        return matrix.shape, matrix.data, (matrix.indices, matrix.indptr)
    entries = matrix.tocoo()
    coordinates = getattr(entries, "coords", None) or (entries.row, entries.col)
    return matrix.shape, entries.data, tuple(coordinates)


def _sparse(name: str, shape: tuple[int, ...], data: Any, indices: Parts) -> Any:
    _require(_SPARSE.fullmatch(name), "a sparse matrix's format is unknown")
    _require(
        all(_is_array(part) and part.ndim == 1 for part in (data, *indices))
        and data.dtype.kind in "biufc"
        and all(part.dtype.kind == "i" for part in indices),
        "a sparse matrix's parts are not arrays of numbers",
    )
    sparse, layout = import_module("scipy.sparse"), name[:3]
    if layout in ("csr", "csc"):
        positions, starts = indices
        _require(
            starts[0] == 0 and starts[-1] <= len(data) and (starts[:-1] <= starts[1:]).all(),
            "a sparse matrix's rows overlap",
        )
        _require_within(positions[: starts[-1]], shape[-1 if layout == "csr" else 0])
        return getattr(sparse, name)((data, positions, starts), shape=shape)
    for axis, positions in enumerate(indices):
        _require_within(positions, shape[axis])
    return getattr(sparse, f"coo{name[3:]}")((data, indices), shape=shape).asformat(layout)


def _require_within(positions: Any, size: int) -> None:
    _require(((positions >= 0) & (positions < size)).all(), "an index is out of range")


# pandas


def _column_parts(column: Any) -> Parts:
    """Return the content of a Series or an Index, with its type."""
    pandas, dtype = import_module("pandas"), column.dtype
    if isinstance(dtype, import_module("numpy").dtype):
        return "array", column.to_numpy()
    if isinstance(dtype, pandas.CategoricalDtype):
        return "category", column.array.codes, dtype.categories, bool(dtype.ordered)
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return "zoned", column.array.tz_convert(None).to_numpy(), _zone_part(dtype.tz)
    if isinstance(dtype, pandas.PeriodDtype):
        return "period", column.array.asi8, dtype.name
    if isinstance(dtype, pandas.IntervalDtype):
        return "interval", column.array.left, column.array.right, dtype.closed
    if _NULLABLE.fullmatch(dtype.name):
        return dtype.name, column.to_numpy(dtype=object).tolist()
    raise _unsendable(f"A column of {dtype}", "Convert it with astype().")


def _column(kind: str, content: Any, *details: Any) -> Any:
    pandas = import_module("pandas")
    if kind == "array":
        _require(_is_array(content) and content.ndim == 1, "a column is not an array")
        return content
    if kind == "category":
        return pandas.Categorical.from_codes(content, categories=details[0], ordered=details[1])
    if kind == "zoned":
        return pandas.DatetimeIndex(content).tz_localize("UTC").tz_convert(_zone(*details)).array
    if kind == "period":
        _require(details[0].startswith("period["), "a column's type is unknown")
        return pandas.arrays.PeriodArray(content, dtype=pandas.PeriodDtype(details[0]))
    if kind == "interval":
        return pandas.arrays.IntervalArray.from_arrays(content, *details)
    _require(_NULLABLE.fullmatch(kind), "a column's type is unknown")
    return pandas.array(content, dtype=kind)


def _index_parts(index: Any) -> Parts:
    frequency = index.freqstr if index.dtype.kind in "Mm" else None
    return _column_parts(index), index.name, frequency


def _index(column: Parts, name: Any, frequency: str | None) -> Any:
    content = _column(*column)
    index = import_module("pandas").Index(content, content.dtype, name=name, tupleize_cols=False)
    return type(index)(index, freq=frequency) if frequency else index


def _series(column: Parts, index: Any = None, name: Any = None, attrs: Any = ()) -> Any:
    content = _column(*column)
    series = import_module("pandas").Series(content, index, content.dtype, name)
    series.attrs = dict(attrs)
    return series


def _table_parts(table: Any) -> Parts:
    columns = [_column_parts(column) for _, column in table.items()]
    return columns, table.index, table.columns, table.attrs


def _table(columns: list[Parts], index: Any, names: Any, attrs: Any) -> Any:
    pandas, series = import_module("pandas"), [_series(column) for column in columns]
    _require(all(len(it) == len(index) for it in series), "a table's columns differ in length")
    table = pandas.DataFrame(dict(enumerate(series)), index=pandas.RangeIndex(len(index)))
    table.index, table.columns, table.attrs = index, names, dict(attrs)
    return table


def _timestamp(instant: Any, zone: Any) -> Any:
    naive = import_module("pandas").Timestamp(instant)
    return naive if zone is None else naive.tz_localize("UTC").tz_convert(_zone(zone))


_BUILT_ONLY: dict[str, Callable[..., Any]] = {"sparse": _sparse, "numpy.scalar": _scalar}
_TABLE: dict[str, tuple[Callable[[Any], Parts], Callable[..., Any]]] = {
    "builtins.complex": (lambda it: (it.real, it.imag), complex),
    "builtins.bytearray": (lambda it: (bytes(it),), lambda it: bytearray(memoryview(it))),
    "builtins.range": (lambda it: (it.start, it.stop, it.step), range),
    "collections.Counter": (lambda it: (dict(it),), lambda it: Counter(dict.copy(it))),
    "collections.OrderedDict": (
        lambda it: (dict(it.items()),),
        lambda it: OrderedDict(dict.copy(it)),
    ),
    "collections.defaultdict": (lambda it: (_factory_name(it), dict(it)), _defaultdict),
    "collections.deque": (
        lambda it: (list(it), it.maxlen),
        lambda it, most: deque(list.copy(it), most),
    ),
    "fractions.Fraction": (lambda it: (int(it.numerator), int(it.denominator)), _fraction),
    "decimal.Decimal": (lambda it: (str(it),), _made_by("decimal", "Decimal")),
    "datetime.datetime": (_clock_parts, _clock("datetime")),
    "datetime.time": (_clock_parts, _clock("time")),
    "datetime.date": (lambda it: (it.year, it.month, it.day), _made_by("datetime", "date")),
    "datetime.timedelta": (
        lambda it: (it.days, it.seconds, it.microseconds),
        _made_by("datetime", "timedelta"),
    ),
    "numpy.ndarray": (_array_parts, _array),
    "numpy.matrix": (_array_parts, _viewed_as("matrix")),
    "numpy.recarray": (_array_parts, _viewed_as("recarray")),
    "pandas.DataFrame": (_table_parts, _table),
    "pandas.Series": (lambda it: (_column_parts(it), it.index, it.name, it.attrs), _series),
    "pandas.Index": (_index_parts, _index),
    "pandas.RangeIndex": (
        lambda it: (range(it.start, it.stop, it.step), it.name),
        lambda span, name: import_module("pandas").RangeIndex.from_range(span, name),
    ),
    "pandas.MultiIndex": (
        lambda it: (list(it.levels), list(it.codes), list(it.names)),
        lambda levels, codes, names: import_module("pandas").MultiIndex(levels, codes, names=names),
    ),
    "pandas.Timestamp": (lambda it: (it.to_datetime64(), _zone_part(it.tzinfo)), _timestamp),
    "pandas.Timedelta": (lambda it: (it.to_timedelta64(),), _made_by("pandas", "Timedelta")),
    "pandas.NAType": (lambda _: (), lambda: import_module("pandas").NA),
    "pandas.NaTType": (lambda _: (), lambda: import_module("pandas").NaT),
}
