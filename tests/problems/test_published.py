"""The verifiers against constructions and near misses that others wrote."""

import json
import math
from functools import reduce
from operator import getitem
from runpy import run_path

import numpy as np
import pytest

from cladist.problems import catalog, records
from cladist.problems.verifiers.files import read_document, verify_document

LARGE_SET = "sums_differences_54265.json.gz"


@pytest.fixture
def published(shared):
    return shared / "data" / "published"


@pytest.fixture
def expected(published):
    return json.loads((published / "expected.json").read_text())


def test_published_constructions_have_their_values_and_beat_no_record(published, expected):
    values = {name: entry["value"] for name, entry in expected.items() if "value" in entry}
    del values[LARGE_SET]  # it takes as long as all the other tests here together
    assert len(values) >= 39
    for name, value in values.items():
        document = read_document(published / name)
        verdict = verify_document(document)
        assert verdict.value == pytest.approx(value, abs=1e-12), (name, verdict)
        if record := records.best_known(document["problem"], document["parameters"]):
            assert "beats" not in record.beside(value), name


def edited(document, edits):
    for edit in edits:
        *path, last = edit["path"]
        parent = reduce(getitem, path, document)
        value = float(edit["float"]) if "float" in edit else edit.get("value")
        if edit["op"] == "set":
            parent[last] = value
        elif edit["op"] == "append":
            parent[last].append(value)
        else:
            del parent[last]
    return document


def test_near_misses_are_refused_and_traps_get_their_true_value(published):
    cases = json.loads((published / "invalid" / "cases.json").read_text())
    assert cases
    for case in cases:
        verdict = verify_document(edited(read_document(published / case["base"]), case["edits"]))
        if case["expect"] == "refuse":
            assert not verdict.valid and verdict.reason, case["name"]
        else:
            assert verdict.value == pytest.approx(case["value"], abs=1e-12), case["name"]


@pytest.mark.parametrize("name", ["bin_packing_or3.json", "bin_packing_weibull5k.json"])
@pytest.mark.parametrize("rule", ["first_fit", "best_fit"])
def test_the_online_packer_reproduces_the_published_baselines(published, expected, name, rule):
    document = read_document(published / name)
    instances = document["parameters"]["instances"]
    sizes = np.array([instance["items"] for instance in instances])
    program = run_path(str(catalog.folder("bin-packing") / "initial_program.py"))
    if rule == "first_fit":
        program["place"].__globals__["priority"] = lambda item, free: 0 * free
    program["start"](*sizes.shape, instances[0]["capacity"])
    bins = np.transpose([program["place"](arrivals) for arrivals in sizes.T])
    verdict = verify_document({**document, "construction": {"bins": bins}})
    assert math.isclose(verdict.value, expected[name][f"mean_bins_{rule}"])
