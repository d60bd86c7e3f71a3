"""The task changes under a run. No candidate is blamed, and no paid program is wasted."""

import shutil

import pytest

from tests.runs import ae, counting, rewrite, write_task

SERIAL = ("--concurrency=1", "--workers=1")
# The desk is writable, so nothing watches or copies it: only the initial program can tell.
EVALUATOR = """
    def weight(program):
        return float(open(program.params["desk"] + "/weight").read())

    def score(program):
        return program.call("value") * weight(program)
"""
SWALLOWING = (
    EVALUATOR.replace("def score(", "def exact(")
    + """
    def score(program):
        try:
            return exact(program)
        except OSError:
            return 0
"""
)


@pytest.fixture
def weight(tmp_path):
    (desk := tmp_path / "desk").mkdir()
    (desk / "weight").write_text("1.5")
    return desk / "weight"


def task_with(weight, evaluator=EVALUATOR):
    config = f'params.desk = "{weight.parent}"\nsandbox.write = ["{weight.parent}"]'
    return write_task(weight.parent.with_name("task"), evaluator, config=config)


def at_call(place, number, accident, script):
    def both(prompt):
        if len(place.model.requests) == number:
            accident()
        return script(prompt)

    return both


@pytest.mark.parametrize("evaluator", [EVALUATOR, SWALLOWING], ids=["raises", "swallows"])
def test_lost_data_pauses_the_run_and_a_resume_scores_what_was_paid_for(place, weight, evaluator):
    script = at_call(place, 4, weight.unlink, counting())
    ran = place.start(task_with(weight, evaluator), script, "--max-programs=12", *SERIAL)
    assert (ran.code, ran.json["stop_reason"], ran.json["failed"]) == (1, "evaluator", 0)
    assert "no candidate is to blame" in ran.json["message"]
    assert (paid := len(place.model.requests)) <= 8
    assert ae("experiment", "resume", "x").code == 2
    assert len(place.model.requests) == paid

    weight.write_text("1.5")
    summary = place.resume()
    assert (summary["verdict"], summary["programs"], summary["model_calls"]) == ("improved", 12, 11)
    scores = [each["score"] for each in place.do("program", "list", "x")]
    assert scores == [1.5 * value for value in range(1, 13)]


def test_changed_data_makes_no_winner_and_the_programs_can_be_scored_again(place, weight):
    def idle(_):
        return rewrite(f"VALUE = 1\nIDLE = {len(place.model.requests)}")

    script = at_call(place, 3, lambda: weight.write_text("3"), idle)
    ran = place.start(task_with(weight), script, "--max-programs=5", *SERIAL)
    assert (ran.json["stop_reason"], ran.json["verdict"]) == ("evaluator", "no_gain")
    refused = ae("experiment", "resume", "x")
    assert (refused.code, "--rescore" in refused.err) == (2, True)
    summary = place.resume("--rescore")
    assert (summary["verdict"], summary["initial_score"], summary["model_calls"]) == (
        "no_gain",
        3,
        4,
    )
    assert [each["score"] for each in place.do("program", "list", "x")] == [3] * 5


def test_a_mended_evaluator_finds_the_gain_among_the_stored_programs(place, weight):
    weight.write_text("-1")
    assert place.run(task_with(weight), counting(), "--max-programs=5")["verdict"] == "no_gain"
    weight.write_text("1")
    summary = place.resume("--rescore", "--max-programs=6")
    assert (summary["verdict"], summary["best_score"], summary["model_calls"]) == ("improved", 6, 5)


def test_held_out_inputs_that_break_leave_the_gain_unconfirmed_until_they_are_mended(place, weight):
    evaluator = EVALUATOR.replace("def score(", "def holdout(")
    evaluator += "\n    def score(program):\n        return program.call('value')\n"
    script = at_call(place, 1, weight.unlink, counting())
    ran = place.start(task_with(weight, evaluator), script, "--max-programs=3", *SERIAL)
    assert (ran.code, ran.json["verdict"], ran.json["best_score"]) == (1, "unconfirmed", 3)
    assert "fails on the held-out inputs" in ran.json["message"]
    weight.write_text("1")
    assert place.resume()["verdict"] == "improved"


def test_a_resume_is_told_where_the_task_has_moved(place, tmp_path):
    place.run(task := write_task(tmp_path / "task"), counting(), "--max-programs=2")
    shutil.move(task, moved := tmp_path / "moved")
    assert ae("experiment", "resume", "x").code == 2
    assert place.resume("--task", moved, "--max-programs=3")["best_score"] == 3
    assert place.resume("--max-programs=4")["best_score"] == 4


@pytest.mark.parametrize(
    ("before", "after", "why"),
    [
        ("value", "min(value, 2)", "scored 3 then, and scores 2 now"),
        ("value + random.random() / 9", "value * 5 + random.random() / 9", "vary too much"),
    ],
    ids=["stricter", "noisy"],
)
def test_a_resume_notices_an_edit_that_the_initial_program_hides(
    place, tmp_path, before, after, why
):
    evaluator = "import random\ndef score(p):\n    value = p.call('value')\n    return {}\n".format
    place.run(write_task(tmp_path / "task", evaluator(before)), counting(), "--max-programs=3")
    write_task(tmp_path / "task", evaluator(after))
    refused = ae("experiment", "resume", "x", "--max-programs=4")
    assert (refused.code, len(place.model.requests)) == (2, 2)
    assert "evaluator.py has changed" in refused.err and why in refused.err
    assert place.resume("--rescore")["verdict"] == "improved"
    assert place.resume("--max-programs=4")["programs"] == 4


def test_new_held_out_inputs_get_a_new_verdict(place, tmp_path):
    evaluator = "def score(p): return p.call('value')\ndef holdout(p): return {}score(p)\n".format
    task = write_task(tmp_path / "task", evaluator("+"))
    assert place.run(task, counting(), "--max-programs=3")["verdict"] == "improved"
    write_task(task, evaluator("-"))
    assert place.resume()["verdict"] == "no_gain"
