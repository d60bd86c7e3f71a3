from pathlib import Path

from cladist.problems.records import best_known
from cladist.problems.verifiers.files import PROBLEMS, read_document

KEPT = sorted((Path(__file__).parents[2] / "records").glob("*/*.json"))


def test_each_kept_object_is_valid_with_no_slack_and_matches_or_beats_its_table():
    assert KEPT
    for path in KEPT:
        document = read_document(path)
        name, params = document["problem"], document["parameters"]
        value = PROBLEMS[name].verify(document["construction"], **params)
        assert best_known(name, params).lead(value) >= 0, path
