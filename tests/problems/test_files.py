"""Construction files from strangers: any content gets a verdict or a clear refusal."""

import codecs
import copy
import gzip
import json
import math
from functools import reduce
from operator import getitem

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cladist.problems.verifiers.files import PROBLEMS, Unreadable, read_document, verify_document

CIRCLE = {"n": 1}, {"circles": [[0.5, 0.5, 0.5]]}
STEPS = {}, {"heights": [0.25, 0.75]}
POINTS = {"n": 3, "dimension": 2}, {"points": [[0, 0], [1, 0], [0.5, 0.5]]}
OUTER = {"center": [0, 0], "side": 2, "angle_degrees": 0}
SMALLEST = {
    "autocorr1": STEPS,
    "autocorr2": STEPS,
    "autocorr3": ({"variant": "max_of_abs"}, STEPS[1]),
    "bin-packing": ({"instances": [{"capacity": 3, "items": [1, 2]}]}, {"bins": [[0, 1]]}),
    "cap-set": ({"dimension": 2}, {"points": [[0, 1], [2, 2]]}),
    "circle-packing": CIRCLE,
    "circle-packing-rectangle": CIRCLE,
    "distance-ratio": POINTS,
    "erdos-overlap": STEPS,
    "heilbronn-convex": POINTS,
    "heilbronn-triangle": POINTS,
    "hexagons": ({"n": 2}, {"hexagons": [[-1, 0, 0], [1, 0, 0]], "outer": OUTER}),
    "kissing": ({"dimension": 2}, {"points": [[1, 0], [0, 1]]}),
    "matmul": ({"n": 1, "m": 1, "p": 1, "ring": "integer"}, {"u": [[1]], "v": [[1]], "w": [[1]]}),
    "sums-differences": ({}, {"set": [0, 1, 3]}),
    "uncertainty-hermite": ({}, {"coefficients": [1, 0.5, 0.25]}),
}


def document(name):
    parameters, construction = copy.deepcopy(SMALLEST[name])
    return {"problem": name, "parameters": parameters, "construction": construction}


def paths(value, path):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from paths(value[key], (*path, key))


def changed(name, path, value):
    result = document(name)
    reduce(getitem, path[:-1], result)[path[-1]] = value
    return result


@pytest.mark.parametrize("name", PROBLEMS)
def test_junk_anywhere_in_a_construction_is_refused(name):
    assert verify_document(document(name)).valid
    nested = reduce(lambda inner, _: [inner], range(500), 1)
    junk = [True, None, "1", math.nan, -math.inf, 10**400, [], {}, nested, [0] * 200_001]
    for path in paths(SMALLEST[name][1], ("construction",)):
        for value in junk:
            verdict = verify_document(changed(name, path, value))
            assert not verdict.valid, path
            assert verdict.value is None and 0 < len(verdict.reason) < 200


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.filterwarnings("error")
@settings(max_examples=40)
@given(st.data())
def test_any_number_anywhere_gets_a_verdict_with_a_finite_value(name, data):
    path = data.draw(st.sampled_from(list(paths(document(name), ()))[2:]))
    edges = st.sampled_from([5e-324, -1.7e308, 1.7e308, 10**308, 2**64, -1, 0])
    verdict = verify_document(changed(name, path, data.draw(edges | st.floats() | st.integers())))
    assert math.isfinite(verdict.value) if verdict.valid else verdict.reason


@pytest.mark.parametrize("size", [0, 10**9, 1.5, math.inf, True, "1", None, [1]])
def test_a_size_must_be_a_small_integer(size):
    verdict = verify_document(changed("circle-packing", ("parameters", "n"), size))
    assert "n must be an integer from 1 to 500" in verdict.reason


def test_whole_numbers_may_be_written_with_a_point():
    assert verify_document(json.loads(TEXT, parse_int=float)).value == 2


def test_a_file_gets_slack_for_rounding_and_cannot_ask_for_more():
    path = ("construction", "circles", 0, 2)
    assert verify_document(changed("circle-packing", path, 0.5 + 1e-15)).valid
    greedy = changed("circle-packing", path, 0.5 + 2e-12)
    greedy["parameters"]["slack"] = 1
    assert "leaves the square" in verify_document(greedy).reason


def test_integers_whose_hashes_collide_are_counted():
    squares = [k * k for k in range(300)]
    verdict = verify_document(
        changed("sums-differences", ("construction", "set"), [k * (2**61 - 1) for k in squares])
    )
    ratio = len({a - b for a in squares for b in squares}) / len(
        {a + b for a in squares for b in squares}
    )
    assert verdict.value == 1 + math.log(ratio) / math.log(2 * 299**2 * (2**61 - 1) + 1)


TEXT = json.dumps(document("kissing"), indent=1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", codecs.BOM_UTF8 + TEXT.replace("\n", "\r\n").encode()),
        ("a.json", TEXT.encode("utf-16")),
        ("A.JSON.GZ", gzip.compress(TEXT.encode())),
    ],
    ids=["windows", "utf-16", "gzip"],
)
def test_files_as_people_save_them_are_read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_document(tmp_path / name) == document("kissing")


UNREADABLE = {
    "empty.json": (b"", "as JSON"),
    "deep.json": (b"[" * 100_000, "recursion"),
    "digits.json": (b"9" * 100_000, "digits"),
    "list.json": (b"[1]", "must be an object"),
    "other.json": (b'{"problem": ["kissing"]}', "use one of autocorr1"),
    "plain.json.gz": (TEXT.encode(), "Not a gzipped file"),
    "cut.json.gz": (gzip.compress(TEXT.encode())[:40], "ended before"),
    "bomb.json.gz": (gzip.compress(b" " * 2**20) * 1000, "more than 64 MB"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_is_no_construction_file_is_refused_with_the_cause(tmp_path, name):
    content, cause = UNREADABLE[name]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(Unreadable, match=cause):
        read_document(tmp_path / name)
