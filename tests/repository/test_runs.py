"""Whole runs, from a repository to a patch."""


import pytest

from tests.repository.trees import (
    COMMANDS,
    CORE,
    PYTEST,
    RIGHT,
    SLOW,
    WRONG,
    edit,
    git,
    state,
    write_tree,
)
from tests.runs import SERIAL, ae, evolve, in_turn

FASTER = edit((SLOW, RIGHT))


def run(root, script, **options):
    return evolve(root, script, **COMMANDS | SERIAL | {"name": "it", "max_calls": 1} | options)


@pytest.mark.parametrize(("ending", "inside"), [("\n", "."), ("\r\n", "libs/my shöp")])
def test_only_the_right_edit_wins_and_its_patch_applies(tmp_path, ending, inside):
    root = write_tree(tmp_path / "top" / inside, ending=ending)
    git(tmp_path / "top", "init", "-q")
    before = state(tmp_path)

    def script(prompt):
        mending = WRONG in prompt.partition("# Current program")[2].partition("# Its results")[0]
        return edit((WRONG, RIGHT)) if mending else replies(prompt)

    replies = in_turn(edit((SLOW, WRONG)), FASTER)
    result, _ = run(root, script, test=PYTEST, max_calls=2)

    assert (result.verdict, result.programs, result.failed) == ("improved", 3, 1)
    [wrong] = ae("results", "failed", "it", "--json").json
    assert (wrong["gate"], wrong["passed"]) == ("verification", pytest.approx(2 / 3))
    assert state(tmp_path) == before
    git(root, "apply", input=ae("results", "patch", "it").out.encode())
    wanted = CORE.replace(SLOW, RIGHT).replace("\n", ending)
    assert (root / "src/shop/core.py").read_bytes() == wanted.encode()
