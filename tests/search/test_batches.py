"""Tuning trials in batches: a score from a shared process never stands."""

import re

import pytest

import cladist
from cladist.core.evaluation import Command, Job, Purpose
from cladist.core.experiment import Phase
from cladist.evaluate.harness import open_harness
from tests.evaluate.tasks import make_task
from tests.runs import SERIAL, stored

NUMBERS = "# EVOLVE-BLOCK-START\nx = 1.5\ny = 2.5\n# EVOLVE-BLOCK-END\n"
BOWL = """
CALLS = []

def evaluate(path):
    x, y = (float(line.partition("=")[2]) for line in open(path) if "=" in line)
    CALLS.append(path)
    return {"score": -(x - 0.3) ** 2 - (y - 0.7) ** 2 + LEAK * (len(CALLS) - 1)}
"""
IMPORTING = """
def evaluate(path):
    import initial_program
    return {"score": initial_program.VALUE}

def test_small(path):
    import initial_program
    assert initial_program.VALUE < 9
"""


def tuned(folder, leak, **options):
    (folder / "initial_program.txt").write_text(NUMBERS)
    (folder / "evaluator.py").write_text(f"LEAK = {leak}\n{BOWL}")
    result = cladist.evolve(folder, max_programs=40, seed=1, quiet=True, **options)
    with stored(result.experiment) as records:
        return result, list(records.history.entries(list(Phase)))


@pytest.mark.parametrize("leak", [0, 100])
def test_each_stored_score_is_the_programs_own_and_every_trial_is_counted(tmp_path, leak):
    result, entries = tuned(tmp_path, leak)
    for entry in (each for each in entries if each.phase is Phase.COMPLETED):
        x, y = map(float, re.findall(r"= (\S+)", entry.files["initial_program.txt"]))
        assert entry.evaluation.score == pytest.approx(-((x - 0.3) ** 2) - (y - 0.7) ** 2)
    tried = [count for each in entries if (count := each.plan.detail.get("tried"))]
    assert (result.programs, result.trials) == (40, sum(tried) - len(tried))
    assert result.trials > 0


def test_a_serial_run_has_no_batches(tmp_path):
    result, entries = tuned(tmp_path, 0, **SERIAL)
    assert result.trials == 0
    assert not any("tried" in each.plan.detail for each in entries)


async def test_a_batch_keeps_the_scores_before_a_crash_or_a_hang(tmp_path):
    def program(body):
        return {"initial_program.py": f"# EVOLVE-BLOCK-START\n{body}\n# EVOLVE-BLOCK-END\n"}

    async def scores(*bodies, isolated=False):
        batch = Command("", program("VALUE = 1"), "", variants=[*map(program, bodies)])
        job = Job({}, Purpose.COMMAND, objective="score", isolated=isolated, command=batch)
        return list((await harness.evaluate(job)).output.scores)

    async with open_harness(make_task(tmp_path, IMPORTING)) as harness:
        found = await scores("VALUE = 2", "VALUE = 1 / 0", "VALUE = 10", "VALUE = 3")
        assert found == [2, None, None, 3]
        for ending in ("import os; os._exit(0)", "while True: pass"):
            assert await scores("VALUE = 4", ending, "VALUE = 5") == [4]
        assert await scores("VALUE = 6", "VALUE = 7", isolated=True) == []
