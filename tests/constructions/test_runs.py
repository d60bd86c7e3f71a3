import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.constructions.tasks import SERIAL, numbers, read, saved
from tests.runs import ae, ae_process, evolve, in_turn, rewrite, wait_until

CLIMBER = rewrite("""
    def improve(best, submit):
        submit({"x": min(best["x"] + 10, 61)})
""")
ECHO = rewrite("def improve(best, submit):\n    submit(best)")


def scores(place, name="x"):
    return {
        int(it["id"].rpartition("-")[2]): it["score"] for it in place.do("program", "list", name)
    }


def test_a_productive_program_is_run_again_with_no_call_until_it_stops_paying(place, tmp_path):
    run = place.run(
        numbers(tmp_path), in_turn(CLIMBER), "--max-calls=1", "--param=n=61", *SERIAL, tune=True
    )
    assert (run["best_score"], run["verdict"], run["model_calls"]) == (61, "improved", 1)
    assert run["programs"] == 2
    assert saved() == {"x": 61}


def test_no_tune_runs_nothing_again_and_an_echo_earns_nothing(place, tmp_path):
    run = place.run(numbers(tmp_path), in_turn(CLIMBER, ECHO), "--max-calls=2", *SERIAL)
    assert (run["best_score"], run["trials"]) == (11, 0)
    assert run["best_program"].endswith("-1")
    assert scores(place) == {0: 1, 1: 11, 2: 1}


@pytest.mark.parametrize("ending", ["time.sleep(60)", "os._exit(3)", "1 / 0"])
def test_what_was_submitted_outlives_the_program(place, tmp_path, ending):
    code = f'import os, time\ndef improve(submit):\n    submit({{"x": 7}})\n    {ending}'
    run = place.run(numbers(tmp_path), in_turn(rewrite(code)), "--max-calls=1", "--timeout=2")
    assert (run["best_score"], run["verdict"], saved()) == (7, "improved", {"x": 7})


def test_an_object_is_stored_while_its_program_still_runs(place, tmp_path):
    reply = rewrite('import time\ndef improve(submit):\n    submit({"x": 7})\n    time.sleep(200)')
    place.model.script = in_turn(reply)
    flags = "--name=x", "--max-calls=1", "--no-tune", *place._flags
    with ae_process("run", numbers(tmp_path), *flags) as run:

        def best():
            found = ae("experiment", "describe", "x", "--json")
            time.sleep(0.2)
            return not found.code and found.json["summary"]["best_score"]

        wait_until(lambda: best() == 7, seconds=60)
        os.killpg(run.pid, signal.SIGKILL)
    assert best() == 7


def test_a_helper_that_happens_to_be_called_improve_is_left_alone(place, tmp_path):
    reply = rewrite("def improve(best):\n    return best + 1\n\nVALUE = improve(4)")
    assert place.run(numbers(tmp_path), in_turn(reply), "--max-calls=1")["best_score"] == 5


def test_a_file_is_the_score_to_beat_and_stays_out_of_the_prompt(place, tmp_path):
    start, prompts = tmp_path / "start.json", []
    document = {"parameters": {"n": 900}, "construction": {"x": 55, "secret": [0.123456789]}}
    start.write_text("\ufeff" + json.dumps(document))

    def script(prompt):
        prompts.append(prompt)
        return rewrite("VALUE = 40") if len(prompts) == 1 else CLIMBER

    task = numbers(tmp_path)
    (task / "records.toml").write_text("[[record]]\nparams = { n = 900 }\nmost = 70\n")
    run = place.run(task, script, f"--start-from={start}", "--max-calls=1", *SERIAL)
    assert (run["best_score"], run["verdict"], saved()["x"]) == (55, "no_gain", 55)
    assert "short by 15" in prompts[0]
    assert "123456789" not in prompts[0]
    run = place.resume("--max-calls=2")
    assert (run["initial_score"], run["best_score"], run["verdict"]) == (55, 61, "improved")


def test_an_experiment_at_another_size_is_handed_on_as_a_neighbour(place, tmp_path):
    task = numbers(tmp_path)
    place.run(task, in_turn(rewrite("VALUE = 800")), "--max-calls=1", name="large")
    shrink = rewrite("""
        def improve(params, others, submit):
            submit({"x": others[0]["construction"]["x"] * params["n"] // others[0]["params"]["n"]})
    """)
    flags = "--start-from=large", "--param=n=100", "--max-calls=1", *SERIAL
    assert place.run(task, in_turn(shrink), *flags)["best_score"] == 80


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"construction": {"x": 5000}}', "too large"), ("[1, 2", "as JSON"), ("{}", "KeyError")],
)
def test_a_wrong_start_is_refused_before_anything_is_stored(tmp_path, text, cause):
    (start := tmp_path / "start.json").write_text(text)
    ran = ae("run", numbers(tmp_path), "--start-from", start)
    assert (ran.code, cause in ran.err) == (2, True)
    assert ae("experiment", "list", "--json").json == []


def sweep(place, task, script, *flags):
    place.model.script = script
    only_edits = [f"--set=search.{it}" for it in ("ideas=false", "lessons=false", "agent=never")]
    return place.do("sweep", task, "--name=x", *place._flags, *only_edits, *SERIAL, *flags)


def test_a_sweep_runs_one_program_at_every_size_and_continues(place, tmp_path):
    task = numbers(tmp_path)
    (task / "records.toml").write_text('[[record]]\nby = "n"\nmost = { 4 = 4, 6 = 5 }\n')
    (task / "evaluator.py").write_text(
        (task / "evaluator.py").read_text().replace('"value"', '"at", program.params["n"]')
    )
    (task / "initial_program.py").write_text(
        "# EVOLVE-BLOCK-START\ndef at(n):\n    return 1\n# EVOLVE-BLOCK-END\n"
    )
    script = in_turn(*(rewrite(f"def at(n):\n    return {it}") for it in ("n - 1", "n")))
    found = sweep(place, task, script, "--param=n=4..6", "--max-calls=1", "--no-tune")["results"]
    assert [(it["params"], it["best_score"], it["record"]) for it in found] == [
        ({"n": 4}, 3, 4),
        ({"n": 5}, 4, None),
        ({"n": 6}, 5, 5),
    ]
    again = sweep(place, task, script, "--param=n=4..6", "--max-calls=2", "--no-tune")
    assert [read(it["construction"])["x"] for it in again["results"]] == [4, 5, 6]
    assert again["model_calls"] == 2


def test_a_sweep_passes_objects_from_neighbour_to_neighbour(place, tmp_path):
    grower = rewrite("""
        def improve(params, best, others, submit):
            below = [it for it in others if it["params"]["n"] == params["n"] - 1]
            submit({"x": below[0]["construction"]["x"] + 1 if below else params["n"]})
    """)
    found = sweep(place, numbers(tmp_path), in_turn(grower), "--param=n=10..14", "--max-calls=1")
    assert [it["best_score"] for it in found["results"]] == [10, 11, 12, 13, 14]


def test_the_terminal_shows_the_best_object_and_names_a_sweeps_size(tmp_path):
    (start := tmp_path / "start.json").write_text('{"x": 55}')
    ran = ae("run", numbers(tmp_path), f"--start-from={start}", "--max-programs=1")
    assert "best 55 |" in ran.err
    out = ae("sweep", numbers(tmp_path), "--param=n=10..14", "--max-programs=1").out
    assert out.index("Those scores are for n=12.") < out.index("SIZE") < out.index("Next:")


@pytest.mark.parametrize("param", ["n=5", "n=6..4", "n=1..100000", "n=1.5..3"])
def test_a_wrong_range_is_refused(param):
    assert ae("sweep", "circle-packing", "--param", param).code == 2


def test_polishing_needs_no_model_and_an_export_verifies_alone(tmp_path):
    flags = "--param=n=2..3", "--max-programs=40", "--seed=1", "--name=x", *SERIAL, "--json"
    two, three = ae("sweep", "circle-packing", *flags).json["results"]
    assert two["best_score"] > 0.55 and three["best_score"] > 0.7
    assert (
        ae("problems", "verify", two["construction"], "--json").json["value"] == two["best_score"]
    )
    assert ae("problems", "export", "x", tmp_path / "out").code == 0
    check = [sys.executable, tmp_path / "out" / "verify.py"]
    printed = subprocess.run(check, capture_output=True, text=True, check=True).stdout
    assert f"{three['best_score']!r} (the run" in printed.replace("}", "")
    path = tmp_path / "out" / "n=2" / "construction.json"
    document = json.loads(path.read_text())
    document["construction"]["circles"][0][2] += 0.1
    path.write_text(json.dumps(document))
    assert subprocess.run(check, capture_output=True).returncode == 1


def test_a_mended_verifier_takes_back_what_it_no_longer_accepts(place, tmp_path):
    task = numbers(tmp_path)
    script = in_turn(rewrite("VALUE = 20"), rewrite("VALUE = 90"))
    assert place.run(task, script, "--max-calls=2", *SERIAL)["best_score"] == 90
    path = task / "evaluator.py"
    path.write_text(path.read_text().replace('<= params["n"]', "<= 50"))
    assert place.resume("--rescore")["best_score"] == 20
    assert saved() == {"x": 20}


def test_objects_that_were_saved_before_there_was_a_verifier_are_taken_in(tmp_path):
    task = numbers(tmp_path)
    today = (path := task / "evaluator.py").read_text()
    path.write_text(
        "def score(program):\n    x = program.call('value')\n"
        "    program.save('construction.json', {'parameters': {}, 'construction': {'x': x}})\n"
        "    return {'height': x}\n"
    )
    evolve(task, in_turn(rewrite("VALUE = 30")), max_calls=1, name="x")
    path.write_text(today)
    run = ae("experiment", "resume", "x", "--json").json
    assert (run["best_score"], run["verdict"]) == (30, "improved")
    assert "verified again" in run["check"]


def test_an_export_has_the_verifier_that_judged_with_its_data_and_notices_a_swap(tmp_path):
    task, out = numbers(tmp_path), tmp_path / "out"
    (task / "most.txt").write_text("1000")
    judging = (task / "evaluator.py").read_text()
    judging = judging.replace('<= params["n"]', '<= int(open("most.txt").read())')
    (task / "evaluator.py").write_text(judging)
    assert ae("run", task, "--name=x", "--max-programs=1").code == 0
    (task / "most.txt").write_text("5")
    assert "most.txt has changed" in ae("problems", "export", "x", out).err
    (task / "most.txt").write_text("1000")
    assert ae("problems", "export", "x", out).code == 0
    check = [sys.executable, out / "verify.py"]
    assert subprocess.run(check, capture_output=True).returncode == 0
    (out / "construction.json").write_text('{"parameters": {"n": 1000}, "construction": {"x": 7}}')
    assert b"not the file" in subprocess.run(check, capture_output=True).stdout


def test_a_sweep_over_a_size_that_does_not_exist_is_refused():
    refused = ae("sweep", "circle-packing", "--param=n=0..3")
    assert (refused.code, "not 0. Narrow the range." in refused.err) == (2, True)
