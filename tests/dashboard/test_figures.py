"""What the views work out, against sums done by hand or by brute force."""

import asyncio
import math
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cladist.core.settings import Settings
from cladist.dashboard import archive, reader, table
from cladist.dashboard.digest import Digest
from cladist.dashboard.table import Filter
from cladist.dashboard.tree import lay_out
from cladist.dashboard.visit import Subject
from cladist.report.charts import axis, curve_chart
from cladist.report.code import changes, listing
from cladist.report.curve import curve_of
from cladist.report.story import story
from cladist.report.tallies import Tally
from cladist.report.words import gain_size
from cladist.search.factory import build_strategy
from cladist.store import survey
from cladist.store.store import Store
from tests.dashboard.made import CRASH, climb, making, scored
from tests.runs import wait_until


def digest_of(records):
    return Digest(records, Settings().search).reach(records.experiment().sequence)


def chart_of(records):
    return curve_chart([curve_of(records, records.experiment())], "programs")


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """300 programs with random parents, many ties and some failures."""
    rng, scores = Random(1), {0: 0}
    location = str(tmp_path_factory.mktemp("crowd") / "store.db")
    with Store(location) as store:
        with making(store, "crowd", scored(0)) as it:
            for number in range(1, 300):
                parent, score = rng.choice(list(scores)), rng.randrange(number // 9 + 2)
                it.attempt(CRASH if number % 7 == 0 else scored(score), parent)
                scores |= {} if number % 7 == 0 else {number: score}
        yield it.records, scores


def test_story_spend_and_failures_add_up_on_both_databases(store_url):
    with Store(store_url) as store:
        records = climb(store)
        steps = [(step.program.number, step.gain) for step in story(records, 6, 9)]
        assert steps == [(0, None), (1, 2), (4, 3), (6, 5)]
        assert [step.gain for step in story(records, 6, 2)] == [3, 5]
        assert [dot.number for dot in chart_of(records).series[0].dots] == [0, 1, 4, 6]
        assert Subject(records, records.experiment()).status == "completed"
        digest = digest_of(records)
    small = Tally(attempts=6, correct=3, beat_parent=2, led=2, calls=6, tokens=600, cost_usd=1.5)
    assert digest.models == {"small": small, "large": Tally(1, 1, 1, 1, 1, 100, 0.25)}
    assert digest.operators["edit: diff"] == small
    causes = [(it.where, it.tally.attempts, it.tally.cost_usd) for it in digest.causes]
    assert causes == [("evaluation", 2, 0.5), ("no_edit", 1, 0.25)]
    titles = archive.measures(digest.table, "score")
    front = archive.front(digest.table, titles, "metric:speed", "metric:score", "")
    assert [number for number, _, _ in front.members] == [6, 1, 3]


@pytest.mark.parametrize(
    ("wanted", "numbers"),
    [
        (Filter("heap PRU"), [6]),
        (Filter("index 41"), [5]),
        (Filter("large"), [4]),
        (Filter("3"), [2, 3]),
        (Filter("#3"), [3]),
        (Filter("<>"), []),
        (Filter(status="rejected"), [7]),
        (Filter("reply has no edit"), [7]),
        (Filter(status="correct", parent=1), [3, 4]),
    ],
)
def test_the_table_finds(store, wanted, numbers):
    assert list(digest_of(climb(store)).table.matching(wanted)) == numbers


@pytest.mark.parametrize("sign", [1, -1])
def test_pages_hold_each_program_once_in_order_with_failures_last(crowd, sign, monkeypatch):
    monkeypatch.setattr(table, "_FIRST_CAPACITY", 8)
    records, scores = crowd
    rows = digest_of(records).table
    pages = [rows.page(rows.matching(Filter()), "score", sign < 0, index) for index in range(7)]
    expected = sorted(range(300), key=lambda it: sign * scores[it] if it in scores else math.inf)
    assert [number for page in pages for number in page] == expected


def test_the_cells_are_those_of_the_search(crowd):
    records, _ = crowd
    strategy = build_strategy(Settings().updated({"models": [{"name": "openai:small"}]}, "a test"))
    for plan, outcome in records.attempts.news(0).outcomes:
        strategy.population.observe(plan, outcome)
    theirs = [[it.number for it in each.grid.elites] for each in strategy.population.islands]
    assert [
        [it.number for it in each.elites] for each in archive.islands(digest_of(records))
    ] == theirs


def test_no_two_programs_of_the_tree_overlap_and_each_hangs_from_its_parent(crowd):
    records, _ = crowd
    trunk = [step.program.number for step in story(records, 299, 20)]
    nodes = lay_out(digest_of(records), trunk)
    places = {(node.column, node.row): node.number for node in nodes}
    assert len(places) == len(set(places.values())) == len(nodes) == 120
    assert [places[column, 0] for column in range(len(trunk))] == trunk
    for node in nodes[1:]:
        parent = records.history.entry(node.number).plan.parent
        assert places[node.column - 1, node.parent_row] == parent


def test_a_long_curve_is_thinned_and_keeps_both_ends(crowd, monkeypatch):
    records, _ = crowd
    monkeypatch.setattr(survey, "_SAMPLE", 10)
    marks = curve_of(records, records.experiment()).marks
    leaders = [entry.number for entry in records.history.leaders()]
    assert [mark.number for mark in marks if mark.led] == leaders
    assert len(marks) <= len(leaders) + 10


async def test_a_long_history_is_read_in_the_background(crowd, monkeypatch):
    records, _ = crowd
    monkeypatch.setattr(reader, "_WAITED_FOR", 10)
    one, subject = reader.Reader(), Subject(records, records.experiment())
    digest = await one.digest(subject)
    assert digest.seen > 0
    await asyncio.to_thread(wait_until, lambda: digest.seen == 300)
    assert await one.digest(subject, whole=True) is digest
    assert digest.models["small"].attempts == 299


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1), st.integers(1, 5))
def test_the_pareto_front_is_exact(points, stride):
    xs, ys = np.array(points, float).T
    numbers = np.arange(len(points))
    found = [points[it] for it in archive.unbeaten(xs, ys, numbers, numbers[::stride])]
    beaten = {p for p in points for q in points if q != p and q[0] >= p[0] and q[1] >= p[1]}
    assert found == sorted(set(points) - beaten)


@pytest.mark.parametrize(
    ("initial", "best", "objective", "words"),
    [
        (-2.0, -0.001, "error", "2,000\N{MULTIPLICATION SIGN} closer to zero"),
        (3, 6, "score", "2\N{MULTIPLICATION SIGN} as high"),
        (1, 1.25, "speed", "+25.0%"),
        (0, 4, "cliques", "+4 in cliques"),
        (-1, 3, "profit", "+4 in profit"),
        (2.635977, 2.635983, "radii", "+6e-06 in radii"),
        (-1e308, 1e308, "score", "+2.000e+308 in score"),
    ],
)
def test_a_gain_has_the_form_that_shows_its_size(initial, best, objective, words):
    assert str(gain_size(initial, best, objective)).startswith(words)


@pytest.mark.parametrize("first", [scored(0.5), scored(-1e9), CRASH])
def test_no_penalty_flattens_the_chart(store, first):
    with making(store, "steep", first) as it:
        for result in (scored(0.6), CRASH, scored(-1e6), scored(0.9)):
            it.attempt(result)
    chart = chart_of(it.records)
    assert 0.4 < chart.y.low < 0.6 and 0.9 < chart.y.high < 1
    assert chart.failures


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=3))
def test_any_scores_get_an_axis_with_distinct_labels(values):
    drawn = axis("score", values)
    labels = [label for _, label in drawn.ticks]
    assert 2 <= len(labels) == len(set(labels)) <= 8
    assert all(0 <= drawn.place(value) <= 100 for value in values)


CODE = st.text(st.sampled_from("ab1 \"'#(\n\r\x0c\ufeff"), max_size=30)


@given(CODE, CODE, st.sampled_from(["a.py", "a.c", "a.txt"]))
def test_code_and_diffs_show_every_line_as_it_is(before, after, path):
    def text(line):
        return "".join(word for _, word in line.words)

    old, new = (it.replace("\r\n", "\n").split("\n") for it in (before, after))
    assert [text(it) for it in listing({path: after})[0].lines] == new[: len(new) - (not new[-1])]
    for sheet in changes({path: before}, {path: after}):
        assert sheet.added or sheet.removed
        for line in sheet.lines:
            assert not line.old or text(line) == old[line.old - 1]
            assert not line.new or text(line) == new[line.new - 1]
