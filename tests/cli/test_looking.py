"""The commands that read a finished experiment."""

import os
import subprocess

import pytest

from tests.runs import AE, SERIAL, ae, evolve, in_turn, rewrite, write_task

EVALUATOR = """
    def score(program):
        value = program.call("value")
        program.save("value.json", [value])
        return {"size": -abs(value), "combined_score": value}
"""
ESCAPE = "\x1b]0;owned\x07"
REPLIES = [
    rewrite("VALUE = -5"),
    f"Summary: {ESCAPE}Go high\n\n```python\nVALUE = 7  # {ESCAPE}\n```\n",
    rewrite("VALUE = 1 / 0"),
    rewrite("VALUE = 3"),
]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    task = write_task(folder / "task", EVALUATOR)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLADIST_HOME", str(folder / "home"))
        result, _ = evolve(task, in_turn(*REPLIES), max_programs=5, name="x", **SERIAL)
    return folder, result


@pytest.fixture
def result(finished, monkeypatch):
    monkeypatch.setenv("CLADIST_HOME", str(finished[0] / "home"))
    return finished[1]


def scores(programs):
    return [program["evaluation"]["scores"]["scores"][0]["score"] for program in programs]


def test_an_experiment_has_the_apis_shape_and_the_summary(result):
    [listed] = ae("--json", "experiment", "list").json
    assert (listed["nickname"], listed["state"]) == ("x", "COMPLETED")
    assert listed["stats"]["evaluatedCandidatesCount"] == 5
    assert listed["config"]["runSettings"]["maxPrograms"] == 5
    for name in ("x", listed["id"], listed["name"]):
        assert ae("experiment", "describe", name, "--json").json["summary"] == result.to_json()


def test_programs_are_listed_in_any_order_with_failures_last(result):
    def listed(*flags):
        return scores(ae("program", "list", "x", *flags, "--json").json)

    assert listed() == [1, -5, 7, -1e12, 3]
    assert listed("--order_by", "score desc") == [7, 3, 1, -5, -1e12]
    assert listed("--order-by", "size desc") == [1, 3, -5, 7, -1e12]
    assert listed("--order-by", "size") == [7, -5, 3, 1, -1e12]
    assert listed("--state", "evaluating") == []


def test_the_results_tell_the_best_from_the_failed(result):
    assert scores(ae("results", "best", "x", "--top", 2, "--json").json) == [7, 3]
    assert len(ae("results", "history", "x", "--json").json) == 5
    [failed] = ae("results", "failed", "x", "--json").json
    assert failed["evaluation"]["scores"]["scores"][1] == {"metric": "size", "score": 0}
    assert "ZeroDivisionError" in str(failed["evaluation"]["insights"])


def test_a_program_shows_the_prompt_and_the_reply_behind_it(result):
    shown = ae("program", "show", result.best_program, "--prompt", "--json").json
    assert ae("program", "show", shown["name"], "--json").json["nickname"] == "x-2"
    [call] = shown["calls"]
    assert (call["reply"], "Current program" in call["prompt"]) == (REPLIES[1], True)
    assert "+VALUE = 7" in ae("program", "diff", "x-2").out


@pytest.mark.parametrize(
    "command", ["program show x-2", "program show x-2 --prompt", "program list x", "results best x"]
)
def test_a_models_text_cannot_act_on_the_terminal(result, command):
    ran = ae(*command.split())
    assert (ran.code, "Go high" in ran.out) == (0, True)
    assert not {"\x1b", "\x07"} & set(ran.out)


def test_the_patch_gives_the_best_program(result, finished, tmp_path):
    write_task(tmp_path)
    patch = ae("results", "patch", "x").out
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=tmp_path, check=True)
    kept = finished[0] / "home/results/x/initial_program.py"
    assert (tmp_path / "initial_program.py").read_text() == kept.read_text() == result.source


def test_a_program_is_saved_with_its_artifacts_and_overwrites_nothing(result, tmp_path):
    assert ae("program", "save", "x-4", tmp_path / "out").code == 0
    assert (tmp_path / "out/artifacts/value.json").read_text() == "[3]"
    assert ae("program", "save", "x-2", tmp_path / "out").code == 2
    assert "VALUE = 3" in (tmp_path / "out/initial_program.py").read_text()


def test_deleting_removes_the_experiment_and_its_results(tmp_path, home):
    store = tmp_path / "other.db"
    assert (
        ae("run", write_task(tmp_path / "t"), "--max-programs=1", "--name=y", "--store", store).code
        == 0
    )
    assert ae("experiment", "list", "--json").json == []
    assert (home / "results/y").exists()
    assert ae("--store", f"sqlite:///{store}", "experiment", "delete", "y").code == 0
    assert ae("experiment", "list", "--json", "--store", store).json == []
    assert not (home / "results/y").exists()


def test_a_locale_that_is_not_utf_8_loses_no_text(tmp_path):
    reply = "Summary: Try 丸.\n" + rewrite("VALUE = len('丸é')")
    evolve(write_task(tmp_path), in_turn(reply), max_programs=2, name="round", **SERIAL)
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    def printed(*words):
        return subprocess.check_output([*AE, *words], env=ascii_only).decode()

    assert r"len('\u4e38\xe9')" in printed("program", "show", "round-1")
    assert "+VALUE = len('丸é')" in printed("results", "patch", "round")
    assert "Try 丸." in printed("results", "export", "round")
