import pytest

from cladist.problems import catalog
from cladist.problems.records import comparison, records
from cladist.problems.verifiers.files import PROBLEMS

TWO_BY_TWO = {"n": 2, "m": 2, "p": 2, "rank": 7}


@pytest.mark.parametrize(
    ("name", "params", "score", "standing"),
    [
        ("circle-packing", {"n": 26}, 2.0, "This result, 2, falls short by 0.636."),
        ("circle-packing", {"n": 26}, 2.6359830849 + 9e-10, "matches it"),
        ("circle-packing", {"n": 26}, 2.6359830849 + 2e-9, "beats it by 2e-09"),
        ("circle-packing", {"n": 32}, 2.7, "falls short"),
        ("hexagons", {"n": 11}, -4.0, "This result, 4, falls short"),
        ("hexagons", {"n": 11}, -3.924495, "matches it"),  # the source gives five decimals
        ("hexagons", {"n": 11}, -3.9, "beats it"),
        ("matmul", TWO_BY_TWO, -8.4, "This result, 8, falls short by 1."),
        ("matmul", TWO_BY_TWO, -7.6, "This result, 7, matches it."),
        ("bin-packing", {"sizes": "uniform", "items": 500}, -1.0, "measured on other inputs"),
    ],
)
def test_only_a_clear_win_is_said_to_beat_the_record(name, params, score, standing):
    assert standing in comparison(name, params, score)


def test_nothing_is_said_where_no_record_is_known():
    assert comparison("circle-packing", {"n": 27}, 2.7) is None
    assert comparison("my-task", {}, 1.0) is None


@pytest.mark.parametrize("name", PROBLEMS)
def test_records_fit_their_problem_and_stay_out_of_its_prompt(name):
    entry = catalog.entry(name)
    prompt = catalog.read(name, "problem.md") + catalog.read(name, "initial_program.py")
    for record in records(name):
        assert record.params.keys() <= entry.params.keys()
        assert record.minimised == entry.objective.startswith(("minus_", "rank_"))
        assert str(record.value)[:5] not in prompt
