from tests.llm.server import model_server
from tests.runs import PROGRAM, ae, in_turn, write_task

GRADED = "def score(program):\n    return program.call('value') + 0.5\n"


def check(task, *flags):
    ran = ae("check", task, *flags, "--json")
    return ran, {each["check"]: (each["level"], each["text"]) for each in ran.json["checks"]}


def test_a_sound_task_passes_with_an_estimate_and_stores_nothing(tmp_path):
    with model_server(in_turn("OK")) as server:
        model = "name=openai:mock,input_price=0,output_price=1000"
        flags = ["--model", model, "--base-url", server.url, "--max-calls=10"]
        ran, found = check(write_task(tmp_path, GRADED), *flags)
    assert (ran.code, len(server.requests), ran.json["ok"]) == (0, 1, True)
    assert {level for level, _ in found.values()} == {"ok"}
    assert {"sandbox", "syntax error", "empty block", "endless loop", "noise"} <= found.keys()
    assert "10 programs" in found["estimate"][1]
    assert "cost $20." in found["estimate"][1]
    assert ae("experiment", "list", "--json").json == []


def test_a_budget_that_buys_hardly_any_search_gets_a_warning(tmp_path):
    model = "name=command:true,input_price=0,output_price=1000"
    _, found = check(write_task(tmp_path, GRADED), "--model", model, "--max-cost=5")
    assert found["estimate"][0] == "warning"
    assert "About 2 programs" in found["estimate"][1]


def test_a_refused_key_and_a_rewarded_crash_are_errors(tmp_path):
    forgiving = """
        import runpy

        def evaluate(path):
            try:
                return -runpy.run_path(path)["value"]()
            except Exception:
                return 0
    """
    with model_server(in_turn(401)) as server:
        ran, found = check(
            write_task(tmp_path, forgiving), "--model=openai:m", "--base-url", server.url
        )
    assert (ran.code, found["model"][0], found["empty block"][0]) == (1, "error", "error")
    assert ran.json["advice"] == "Do not run yet. First mend: empty block, model."


def test_noise_a_pass_fail_score_and_size_get_warnings(tmp_path):
    evaluator = """
        def score(program):
            others = dict.fromkeys("abcde", 0)
            return {"score": program.call("value") + program.seed / 100, **others}
    """
    ran, found = check(write_task(tmp_path, evaluator))
    assert ran.code == 0
    assert "pass/fail" in found["initial program"][1]
    assert "0.0158" in found["noise"][1]
    assert found["size"] == ("warning", "6 metrics is more than 5. Models do better with fewer.")


def test_a_partly_wrong_start_is_a_warning_and_evaluate_says_why(tmp_path):
    tests = "def test_a(program):\n    assert program.call('value')\n"
    tests += "def test_b(program):\n    assert program.call('value') == 2, 'it is not 2'\n"
    task = write_task(tmp_path, tests + GRADED)
    ran, found = check(task)
    assert (ran.code, found["initial program"][0]) == (0, "warning")

    ran = ae("program", "evaluate", task, "--json")
    assert (ran.code, ran.json["success"], ran.json["gate"]) == (1, False, "verification")
    assert (ran.json["score"], "it is not 2" in str(ran.json["insights"])) == (-5e11, True)
    write_task(tmp_path, tests + GRADED, PROGRAM.replace("= 1", "= 2"))
    ran = ae("program", "evaluate", task, "--json")
    assert (ran.code, ran.json["scores"]) == (0, [{"metric": "score", "score": 2.5}])
