import os

import pytest

from cladist.problems import catalog
from tests.runs import ae


@pytest.mark.parametrize("name", catalog.names())
def test_every_problem_passes_its_check(name):
    missing = catalog.entry(name).missing
    if missing and (name == "attention-kernel-triton" or not os.environ.get("CI")):
        pytest.skip(f"{name} needs a GPU or a tool: {missing[0]}")
    ran = ae("check", name, "--json")
    assert (ran.code, ran.json["ok"]) == (0, True), ran.json["checks"]
