"""The slips of someone who writes a first task, and the way from it to a saved result."""

import json
import shlex

import numpy as np
import pytest

import cladist
from tests.runs import ae, write_task

SAVING = """
def score(program):
    program.save("construction.json", [value := program.call("value")])
    return value
"""


@pytest.mark.parametrize(
    ("body", "config", "cure"),
    [
        ("program.params['n']", None, "--param NAME=VALUE"),
        ("program.params['n']", "n = 3", "params.n"),
        ("program.value()", None, "program.call("),
        ("{'a': 1, 'b': 2}", "[params]\nobjective = 'a'", "above [params]"),
    ],
)
def test_a_slip_in_the_task_names_its_cure(tmp_path, body, config, cure):
    task = write_task(tmp_path / "task", f"def score(program):\n    return {body}", config=config)
    ran = ae("run", task)
    assert (ran.code, cure in ran.err) == (2, True), ran.err


def test_from_a_run_to_its_construction_and_on(tmp_path):
    task = write_task(tmp_path / "task", SAVING, config="[params]\nn = 3")
    ran = ae("run", task, "--name=x", "--max-programs=2", "--param", "N=4")
    assert '"N" is not among the task\'s parameters (n)' in ran.err
    assert "artifacts/: construction.json" in ran.out
    assert "problems verify" not in ran.out
    [command] = [line for line in ran.out.splitlines() if "go on with a model" in line]
    assert shlex.split(command, comments=True)[-2:] == ["--max-programs", "22"]

    assert "ae experiment resume" in ae("resume", "x").err
    assert "give --max-programs more than 2" in ae("experiment", "resume", "x").err
    assert "already used" not in ae("experiment", "resume", "x", "--max-programs=3").err
    assert "ae results best x" in ae("program", "save", "x", tmp_path / "out").err


def guess(n):
    return 0.5 * n


def closeness(candidate):
    value = candidate(candidate.params["n"])
    candidate.save("value.json", [value, candidate.params["shape"]])
    return -abs(value - 7)


async def test_python_resumes_a_function_and_gets_what_its_scorer_saved():
    params = {"n": np.int64(4), "shape": (1, 2)}
    first = cladist.evolve(guess, closeness, params=params, max_programs=2, seed=1)
    second = cladist.resume(first, max_programs=4)
    third = await cladist.resume_async(first.experiment, max_programs=6)
    assert (second.programs, third.programs, third.experiment) == (4, 6, first.experiment)
    value, shape = json.loads(third.artifacts["value.json"])
    assert (-abs(value - 7), shape) == (third.best_score, [1, 2])
    assert ("def guess" in third.source, "EVOLVE" in third.source) == (True, False)

    with pytest.raises(cladist.CladistError, match="start_from"):
        cladist.resume(third, params={"n": 5})
    with pytest.raises(cladist.CladistError, match="a parameter has changed"):
        cladist.resume(third, settings={"params": {"n": 5}})
    again = cladist.evolve(guess, closeness, params=params, max_programs=2, start_from=third)
    assert again.best_score == third.best_score
