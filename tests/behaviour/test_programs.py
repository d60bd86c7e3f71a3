"""Rubrics, carry, further initial programs, and the user's own files."""

import sys

from tests.runs import PROGRAM, counting, in_turn, replacing, rewrite, write_task

SERIAL = ("--concurrency=1", "--workers=1")
CARRYING = """
    def score(program):
        total = int(program.carried.get("total", 0)) + program.call("value")
        program.save("total", str(total))
        return total
"""
RUBRIC = """
    evaluation.penalty = -50

    [[rubrics]]
    name = "tidy"
    criteria = "It is tidy."
    minimum = 0.5
"""


def test_a_rubric_fails_a_program_with_the_tasks_own_penalty(place, tmp_path):
    edit = counting()

    def script(prompt):
        if "You grade source code" not in prompt:
            return edit(prompt)
        return f"GRADE tidy: {0 if 'VALUE = 3' in prompt else 9} - So it is."

    summary = place.run(
        write_task(tmp_path / "t", config=RUBRIC), script, "--max-programs=3", *SERIAL
    )
    assert (summary["best_score"], summary["failed"], summary["model_calls"]) == (2, 1, 5)
    assert [each["score"] for each in place.do("results", "failed", "x")] == [-50]


def test_artifacts_are_carried_to_children_to_added_programs_and_to_a_new_run(place, tmp_path):
    task = write_task(tmp_path / "task", CARRYING, config="evaluation.carry = true")
    again = in_turn(*map(rewrite, ["VALUE = 3", "VALUE = 1"]))  # other inputs make no duplicate
    summary = place.run(task, again, "--max-programs=3", "--set=search.strategy=greedy", *SERIAL)
    assert (summary["best_score"], summary["rejected"], summary["verdict"]) == (5, 0, "improved")

    (mine := tmp_path / "mine.py").write_text(PROGRAM.replace("= 1", "= 10"))
    place.do("program", "add", "x", mine)
    assert place.resume("--max-programs=4")["best_score"] == 15
    later = place.run(task, again, "--start-from=x", "--max-programs=2", name="y")
    assert (later["best_score"], later["model_calls"]) == (25, 0)


def test_further_initial_programs_are_evaluated(place, tmp_path):
    task = write_task(tmp_path / "task")
    (task / "initial_program_bold.py").write_text(PROGRAM.replace("= 1", "= 40"))
    summary = place.run(task, counting(), "--max-programs=2")
    assert (summary["best_score"], summary["model_calls"]) == (40, 0)


def test_a_repositorys_winner_is_trimmed_and_applied(place, tmp_path):
    (repo := tmp_path / "repo").mkdir()
    gap = "    pass\n" * 4
    (repo / "lib.py").write_text(f"def value():\n    idle = 1\n{gap}    return 1\n")
    benchmark = f"{sys.executable} -c 'import json, lib; print(json.dumps(dict(v=lib.value())))'"
    flags = [
        "--evolve=lib.py:value",
        "--test",
        f"{sys.executable} lib.py",
        "--benchmark",
        benchmark,
    ]
    edit = in_turn(
        replacing("    idle = 1", "    idle = len('')") + replacing("    return 1", "    return 7")
    )
    summary = place.run(repo, edit, *flags, "--objective=v", "--max-programs=2")
    assert (summary["verdict"], summary["best_score"]) == ("improved", 7)
    place.do("results", "apply", "x")
    assert (repo / "lib.py").read_text() == f"def value():\n    idle = 1\n{gap}    return 7\n"
