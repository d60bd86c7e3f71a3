import datetime as dt
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from decimal import Decimal
from enum import IntEnum
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse

from cladist.evaluate.child import codec
from cladist.evaluate.child.codec import BadValue, decode, encode

ATOMS = [
    st.none(), st.booleans(), st.integers(), st.integers(-(10**40), 10**40), st.floats(),
    st.text(st.characters(), max_size=5), st.binary(max_size=5), st.fractions(),
    st.complex_numbers(), st.decimals(allow_nan=False), st.dates(), st.datetimes(), st.timedeltas(),
]  # fmt: skip
KEYS = st.deferred(
    lambda: st.one_of(ATOMS) | st.tuples(KEYS, KEYS) | st.frozensets(KEYS, max_size=2)
)
ALIKE = st.sampled_from(ATOMS).flatmap(lambda atom: st.lists(atom, min_size=8, max_size=12))
VALUES = st.recursive(
    KEYS | ALIKE | st.sets(KEYS, max_size=3),
    lambda inner: (
        st.lists(inner, max_size=10)
        | st.lists(st.lists(inner, max_size=2).map(tuple), min_size=8, max_size=9)
        | st.dictionaries(KEYS, inner, max_size=10)
    ),
    max_leaves=30,
)
WHEN = pd.date_range("2024-03-30", periods=3, tz="Europe/Paris")
TABLE = pd.DataFrame(
    {
        "count": [1, 2, 3],
        "name": ["a", None, "c"],
        "mixed": [(1, 2), "x", {3}],
        "kind": pd.Categorical(["lo", "hi", None], ["lo", "hi"], ordered=True),
        "maybe": pd.array([1, None, 3], "Int32"),
        "when": WHEN,
        "month": pd.period_range("2024-01", periods=3, freq="M"),
        "bin": pd.cut([1, 5, 9], 2),
        7: pd.to_timedelta([1, 2, 3], unit="s"),
    }
)
TABLES = [
    TABLE,
    TABLE.iloc[:0],
    TABLE.set_index(["count", "name"]),
    TABLE.set_axis(WHEN),
    TABLE[["count", "count"]].set_axis([2, 2, 1]),
    pd.DataFrame(index=range(2)),
]
OTHERS = [
    10**5000,
    "\ud800",
    [2**63, *range(8)],
    [frozenset({n}) for n in range(9)],
    bytearray(b"x"),
    range(1, 9, 2),
    Counter("aab"),
    OrderedDict(b=1, a=2),
    defaultdict(list, {1: [2]}),
    deque([1], 4),
    dt.datetime(2024, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo")),
    dt.time(1, 2, tzinfo=dt.UTC),
    np.float64(1.5),
    np.int8(3),
    np.bool_(True),
    np.str_("a"),
    np.array([Fraction(1, 3), [1]], dtype=object),
    np.array([(1, "a")], dtype=[("n", "i4"), ("s", "U2")]),
    WHEN[0],
    pd.Timedelta(1),
    pd.NA,
    pd.NaT,
]


def exactly(value):
    """Return a form that is equal only for values of the same types, content and order."""
    if type(value) in (set, frozenset):
        return type(value), sorted(repr(exactly(item)) for item in value)
    if type(value) in (list, tuple):
        return type(value), list(map(exactly, value))
    if type(value) is dict:
        return dict, exactly(list(value.items()))
    return type(value), hex(value) if type(value) is int else repr(value)


@given(VALUES)
def test_a_value_arrives_as_it_was_sent(value):
    assert exactly(decode(encode(value))) == exactly(value)


@pytest.mark.parametrize("value", OTHERS, ids=lambda value: type(value).__name__)
def test_rarer_types_arrive_as_they_were_sent(value):
    assert exactly(decode(encode(value))) == exactly(value)


@given(arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)))
def test_an_array_keeps_its_type_shape_and_order(array):
    for sent in (array, array.T):
        got = decode(encode(sent))
        assert (got.dtype, got.shape, got.tobytes()) == (sent.dtype, sent.shape, sent.tobytes())
        assert got.flags.writeable and got.flags.f_contiguous == sent.flags.f_contiguous


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.coo_matrix])
def test_a_sparse_matrix_keeps_its_format(layout, kind):
    sent = kind(np.array([[0, 2, 0], [3, 0, 0]], "f4")).asformat(layout)
    got = decode(encode(sent))
    assert (type(got), got.dtype) == (type(sent), sent.dtype)
    assert (got.toarray() == sent.toarray()).all()


@pytest.mark.parametrize("table", TABLES)
def test_a_table_keeps_its_columns_types_and_index(table):
    pd.testing.assert_frame_equal(decode(encode(table)), table, check_index_type=True)
    for _, column in table.items():
        pd.testing.assert_series_equal(decode(encode(column)), column)


def test_a_subclass_arrives_as_its_base_with_its_true_content():
    class Liar(list):
        def __iter__(self):
            return iter([99])

    class Number(float):
        def __float__(self):
            return 99.0

    sent = Liar([Number(1), namedtuple("Point", "x")(2), IntEnum("Kind", "a").a])
    assert exactly(decode(encode(sent))) == exactly([1.0, (2,), 1])


@pytest.mark.parametrize(
    ("value", "name"),
    [
        ((n for n in ()), "generator"),
        ({}.keys(), "dict_keys"),
        (np.ma.masked_less([1], 2), "MaskedArray"),
        (np.array([np.random.default_rng()]), "numpy.Generator"),
        (pd.Series(pd.arrays.SparseArray([1])), "Sparse"),
    ],
)
def test_anything_else_is_refused_by_name(value, name):
    with pytest.raises(TypeError, match=f"{name}.* cannot be sent"):
        encode({"key": [value]})


def test_a_hook_can_put_a_name_in_the_place_of_anything_else():
    data = encode([1, object()], lambda value: type(value).__name__)
    assert decode(data, str.upper) == [1, "OBJECT"]
    with pytest.raises(BadValue, match="reference"):
        decode(data)


@pytest.mark.parametrize("copies", [1, 8])
def test_a_value_that_contains_itself_is_refused(copies, monkeypatch):
    monkeypatch.setattr(codec, "MAX_BYTES", 2**20)
    loop = []
    loop += [loop] * copies
    with pytest.raises(BadValue, match=r"nested|larger"):
        encode(loop)


@pytest.mark.parametrize(("part", "wrong"), [("indices", 7), ("indices", -1), ("indptr", 9)])
def test_a_sparse_matrix_that_points_outside_itself_is_refused(part, wrong):
    matrix = sparse.csr_array(np.eye(3))
    getattr(matrix, part)[1] = wrong
    with pytest.raises(BadValue):
        decode(encode(matrix))


def test_a_truth_value_counts_as_one():
    assert decode(encode(np.array([7], "u1").view(bool))).view("u1")[0] == 1


SAMPLES = [
    bytes(encode(value))
    for value in [*OTHERS[1:], TABLES[2], sparse.csr_array(np.eye(2)), [(1.0, "a")] * 9, Decimal(1)]
]


@settings(max_examples=600)
@given(
    st.sampled_from(SAMPLES),
    st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 2), st.binary(max_size=2)), max_size=3),
)
@pytest.mark.filterwarnings("ignore")
def test_damaged_data_is_a_value_of_the_table_or_is_refused(data, harms):
    for place, length, piece in harms:
        at = place % len(data)
        data = data[:at] + piece + data[at + length :] or b"\0"
    try:
        value = decode(data)
    except BadValue:
        return
    encode(value)


def test_what_a_base_type_would_lose_is_kept_or_refused():
    table = pd.DataFrame({"a": [1]})
    table.attrs["unit"] = "m"
    sent = [np.eye(2).view(np.matrix), np.rec.array([(1, 2.0)], names="a,b"), table]
    matrix, records, table = codec.decode(codec.encode(sent))
    assert (type(matrix), records.b[0], table.attrs) == (np.matrix, 2.0, {"unit": "m"})
    with pytest.raises(TypeError, match="defaultdict with a factory"):
        codec.encode(defaultdict(lambda: 1))
