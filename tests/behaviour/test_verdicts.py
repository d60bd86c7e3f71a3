"""Noise and confirmation. The evaluators take their luck from the seed, so every run repeats."""

import sys

import pytest

from tests.runs import PROGRAM, ae, in_turn, rewrite, write_task

SERIAL = ("--concurrency=1", "--workers=1")
# VALUE is a score, or the scores on the first seeds and then on all others.
BY_SEED = """
    def score(program):
        value = program.call("value")
        if isinstance(value, (int, float)):
            return value
        value = value[min(program.seed, len(value) - 1)]
        if value is None:
            raise RuntimeError("It broke on this seed.")
        return value
"""
HELD_OUT = """
    def score(program):
        return program.call("value")

    def holdout(program):
        program.note("secret", "held-out-insight")
        program.save("secret.txt", "held-out-artifact")
        value = program.call("value")
        if value == 9:
            raise RuntimeError("held-out-error")
        return value if value < 3 else 0
"""


def values(*texts):
    return in_turn(*(rewrite(f"VALUE = {text}") for text in texts))


def run(place, tmp_path, evaluator, *texts):
    task = write_task(tmp_path / "task", evaluator)
    return place.run(task, values(*texts), f"--max-programs={len(texts) + 1}", *SERIAL)


def test_a_lucky_child_of_a_steady_program_never_leads(place, tmp_path):
    summary = run(place, tmp_path, BY_SEED, [9, 0.5], 3)
    assert (summary["verdict"], summary["best_score"]) == ("improved", 3)
    lucky = place.do("program", "show", "x-1")
    assert (lucky["score"], lucky["noise"] > 0) == (0.5, True)


def test_confirmation_goes_down_the_list_past_all_that_were_lucky_twice(place, tmp_path):
    lucky = [[score, score, 0.5] for score in range(10, 16)]
    summary = run(place, tmp_path, BY_SEED, *lucky, [20, 20, 2], [21, 21, None], 3)
    assert (summary["verdict"], summary["best_score"], summary["failed"]) == ("improved", 3, 1)


def test_confirmation_reads_a_long_list_a_page_at_a_time(place, tmp_path, monkeypatch):
    monkeypatch.setattr("cladist.store.history._PAGE", 2)
    summary = run(place, tmp_path, HELD_OUT, 20, 19, 18, 17, 16, 15, 14, 2)
    assert (summary["verdict"], summary["best_score"]) == ("improved", 2)


@pytest.mark.parametrize(
    ("evaluator", "value", "words"),
    [
        (BY_SEED, 0.5, "No correct program has scored higher"),
        (BY_SEED, [9, 0.5], "Program 1 looked better at first, but the lead was within the noise"),
        (BY_SEED, [9, 9, 0.5], "within the noise"),
        (BY_SEED, [9, 9, None], "Program 1 failed in a further measurement. RuntimeError"),
        (HELD_OUT, 5, "overfitting"),
    ],
    ids=["worse", "lucky once", "lucky twice", "fails later", "overfits"],
)
def test_no_gain_says_why(place, tmp_path, evaluator, value, words):
    summary = run(place, tmp_path, evaluator, value)
    assert (summary["verdict"], summary["best_score"]) == ("no_gain", 1)
    assert words in summary["message"]


def test_what_is_held_out_decides_and_reaches_no_later_prompt(place, tmp_path, home):
    summary = run(place, tmp_path, HELD_OUT, 2, 4, 5, 6, 7, 8, 9)
    assert (summary["verdict"], summary["best_score"]) == ("improved", 2)
    asked = len(place.model.prompts)
    place.model.script = values(2.5, 2.6, 2.7)
    assert place.resume("--max-programs=11")["best_score"] == 2.7
    later = place.model.prompts[asked:]
    assert "VALUE = 9" in later[0]  # its parent has been measured on the held-out inputs
    assert "held-out-" not in str([later, place.do("program", "list", "x")])
    assert not list(home.glob("results/x/artifacts/*"))


def test_the_terminal_says_which_score_is_which(tmp_path):
    evaluator = HELD_OUT.replace("value if value < 3", "value / 2 if value < 3")
    ae("run", write_task(tmp_path / "task", evaluator), "--max-programs=1", "--name=x")
    for value in (2, 5):
        (tmp_path / "mine.py").write_text(PROGRAM.replace("= 1", f"= {value}"))
        assert ae("program", "add", "x", tmp_path / "mine.py").code == 0
    ran = ae("experiment", "resume", "x", "--max-programs=3")
    assert "Program 1 held up better than program 2" in ran.err
    assert "score: 1 -> 2 during the search" in ran.out


@pytest.mark.parametrize(
    ("start", "end"),
    [(10**13, 10**13 + 5), (1e13 + 0.5, 1e13 + 5.5), (-sys.float_info.max, sys.float_info.max)],
)
def test_any_finite_gain_is_confirmed(place, tmp_path, start, end):
    evaluator = (
        f"def score(program):\n    return {start!r} if program.call('value') == 1 else {end!r}"
    )
    summary = run(place, tmp_path, evaluator, 2)
    assert (summary["verdict"], summary["best_score"]) == ("improved", end)
    for words in (["experiment", "list"], ["results", "report", "x", "-o", tmp_path / "x.html"]):
        assert ae(*words).code == 0


def test_a_noisy_gain_over_the_worst_float_is_confirmed(place, tmp_path):
    evaluator = """
        import sys

        def score(program):
            return 5 + program.seed % 3 / 9 if program.call("value") > 1 else -sys.float_info.max
    """
    assert run(place, tmp_path, evaluator, 2)["verdict"] == "improved"
