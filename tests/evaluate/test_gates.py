import json
import math

import pytest

from cladist.core.errors import InputError
from cladist.core.evaluation import Gate, Job, Purpose
from cladist.evaluate.harness import open_harness
from cladist.propose.prompt_parts import without_folders
from tests.evaluate.tasks import evaluate_once, job, make_task, program, told

THREE_GATES = """
    import cladist
    def validate(program):
        if "TODO" in program.files["main.py"]:
            raise cladist.Invalid("unfinished")
    def test_one(program):
        assert program.call("f", 1) == 2
    def test_two(program):
        assert program.call("f", 2) == 4, "2 must double"
    def test_three(program):
        return program.call("f", 3) == 6
    def test_four(program):
        assert program.call("f", 4) == 8
    def score(program):
        value = program.call("f", 10)
        if value != 20:
            raise cladist.Invalid("ten is wrong", credit=value / 20)
        return {"speed": 3, "size": 4}
    def holdout(program):
        return {"speed": 30 + program.seed}
    """


async def test_each_gate_stops_its_own_kind_of_fault(tmp_path):
    async with open_harness(make_task(tmp_path, THREE_GATES)) as harness:

        async def outcome(body, **fields):
            return await harness.evaluate(job(f"def f(x): return {body}", **fields))

        right = await outcome("2 * x")
        assert (right.gate, right.metrics) == (None, {"speed": 3, "size": 4})
        assert list(right.timings_s) == ["validation", "verification", "evaluation"]
        for body, gate, passed, said in [
            ("(", Gate.VALIDATION, 0, "SyntaxError"),
            ("eval('2 * x')", Gate.VALIDATION, 0, "line 2: evolved code may not use eval"),
            ("2 * x  # TODO", Gate.VALIDATION, 0, "unfinished"),
            ("2", Gate.VERIFICATION, 0.25, "test_two: AssertionError: 2 must double"),
            ("2 * x // (x != 3)", Gate.VERIFICATION, 0.75, "return 2 * x // (x != 3)"),
            ("min(2 * x, 10)", Gate.VERIFICATION, 0.5, "ten is wrong"),
            ("2 * x // (x != 10)", Gate.EVALUATION, 0, "ZeroDivisionError"),
        ]:
            result = await outcome(body)
            assert (result.gate, result.passed, result.metrics) == (gate, passed, {}), body
            assert said in told(result)
            assert list(result.timings_s)[-1] == gate or body.startswith("min")
        assert 0.99 < (await outcome("2 * x + 99 * (x == 10)")).passed < 1
        crash = await harness.evaluate(
            job("import os\ndef f(x): return 2 * x if x > 1 else os.abort()")
        )
        assert crash.passed == 0.75
        assert harness.has_holdout
        held_out = await outcome("2 * x", purpose=Purpose.HOLDOUT, seed=5)
        assert held_out.metrics == {"speed": 35}


async def test_tests_passed_before_a_timeout_still_count(tmp_path):
    task = make_task(tmp_path, THREE_GATES, evaluation={"timeout": 2})
    block = "import time\ndef f(x): return 2 * x if x < 3 else time.sleep(100)"
    result = await evaluate_once(task, job(block))
    assert (result.gate, result.passed) == (Gate.VERIFICATION, 0.5)


async def test_the_filter_reads_only_evolved_code_and_can_be_changed(tmp_path):
    initial = {"main.py": program(frozen="g = getattr")}
    evaluation = {"forbidden_names": ["getattr", "exec", "os.system"]}
    async with open_harness(make_task(tmp_path, files=initial, evaluation=evaluation)) as harness:
        assert (await harness.evaluate(job("def f(): return eval('getattr(1, \"real\")')"))).correct
        assert (await harness.evaluate(job(frozen="exec('')"))).correct
        assert "os.system" in (await harness.evaluate(job("from os import system"))).error


@pytest.mark.parametrize("path", ["../up.py", "/abs.py", "main.py/inside.py", ""])
async def test_a_path_that_is_not_inside_the_folder_fails_validation(tmp_path, path):
    result = await evaluate_once(make_task(tmp_path), Job({"main.py": program(), path: ""}))
    assert result.gate is Gate.VALIDATION


SUITE = """
import pytest
from main import f
@pytest.mark.parametrize("x", [1, 2, 3, 4])
def test_doubles(x):
    assert f(x) == 2 * x
@pytest.mark.skip
def test_unfinished(): ...
"""


@pytest.mark.parametrize(
    ("evaluator", "setting"),
    [
        ("def score(program): return 1", {"pytest": ["tests/test_main.py"]}),
        ("def evaluate(path): return 1", {"test_command": "python -m pytest tests"}),
    ],
)
async def test_pytest_gives_partial_credit(tmp_path, evaluator, setting):
    task = make_task(
        tmp_path,
        evaluator,
        beside={"tests/test_main.py": SUITE},
        evaluation=setting,
        sandbox={"env": ["PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"]},
    )
    async with open_harness(task) as harness:
        assert (await harness.evaluate(job("def f(x): return 2 * x"))).correct
        wrong = await harness.evaluate(job("def f(x): return min(2 * x, 6)"))
        assert (wrong.gate, wrong.passed) == (Gate.VERIFICATION, 0.75)
        assert "test_doubles[4]: assert 6 == (2 * 4)" in told(wrong)
        quitter = await harness.evaluate(job("import os; os._exit(0)"))
        assert (quitter.gate, quitter.passed) == (Gate.VERIFICATION, 0)


async def test_any_command_can_verify(tmp_path):
    files = {"main.sh": program("true")}
    task = make_task(
        tmp_path,
        "def score(program): return 1",
        files,
        {"check.sh": ". ./main.sh"},
        evaluation={"test_command": "sh check.sh"},
    )
    async with open_harness(task) as harness:
        assert (await harness.evaluate(Job(files))).correct
        result = await harness.evaluate(Job({"main.sh": program("echo broken; exit 3")}))
    assert (result.gate, result.passed) == (Gate.VERIFICATION, 0)
    assert "exited with code 3.\nbroken" in told(result)


async def test_a_commands_junit_report_gives_partial_credit(tmp_path):
    xml = '<testsuite><testcase/><testcase name="b"><error message="no"/></testcase></testsuite>'
    evaluation = {"test_command": f"mkdir out; echo '{xml}' > out/a.xml", "junit": "out/*.xml"}
    result = await evaluate_once(make_task(tmp_path, evaluation=evaluation))
    assert (result.passed, result.error) == (0.5, "1 of 2 tests failed. b: no")


async def test_a_cascade_stops_weak_candidates_early(tmp_path):
    evaluator = """
        def score_stage1(program): return program.call("f")
        def score_stage2(program): return {"gain": program.call("f") + 10, "other": 99}
        def score(program): return {"gain": program.call("f") + 100}
        """
    task = make_task(tmp_path, evaluator, evaluation={"thresholds": [-1, 12]})
    async with open_harness(task) as harness:
        for value, left, gain in [(-2, 2, -2), (1, 1, 11), (2, 0, 102)]:
            result = await harness.evaluate(job(f"def f(): return {value}", objective="gain"))
            assert (result.gate, result.stages_left, result.metrics["gain"]) == (None, left, gain)
            assert ("next stage needs" in told(result)) == bool(left)


STAGED = """
    import runpy
    def evaluate_stage1(path): return {"combined_score": runpy.run_path(path)["f"](), "first": 1}
    def evaluate_stage2(path): return {"combined_score": 1 / (runpy.run_path(path)["f"]() - 2)}
    def evaluate_stage3(path): return {"third": 3}
    def evaluate(path): return -5
    """


async def test_the_evaluate_forms_cascade_has_openevolves_meaning(tmp_path):
    async with open_harness(make_task(tmp_path, STAGED)) as harness:
        for value, left, metrics in [
            (0.25, 2, {"combined_score": 0.25, "first": 1}),
            (4, 1, {"combined_score": 0.5, "first": 1}),
            (3, 0, {"combined_score": 1, "first": 1, "third": 3}),
            (2, 2, {"combined_score": 2, "first": 1, "stage2_passed": 0}),
        ]:
            result = await harness.evaluate(job(f"def f(): return {value}"))
            assert (result.stages_left, result.metrics) == (left, metrics)
    plain = await evaluate_once(make_task(tmp_path, STAGED, evaluation={"cascade": False}))
    assert plain.metrics == {"score": -5}


async def test_what_other_tools_evaluators_return_is_understood(tmp_path):
    evaluator = """
        import runpy, types
        import numpy as np
        def validate(solution, size): raise RuntimeError("a helper, not a hook")
        def test_packing(circles): raise RuntimeError("a helper, not a hook")
        HELPERS = [test_packing]
        async def evaluate(path):
            return runpy.run_path(path, {"np": np, "types": types})["f"]()
        """
    cases = {
        "np.float32(0.5)": ({"score": 0.5}, ""),
        "{'a': np.int64(2), 'ok': True, 'why': 'slow', 'none': None, 'in': {'b': 1}}": (
            {"a": 2, "ok": 1, "none": None, "in.b": 1},
            "why: slow",
        ),
        "{'a': 10**400, 'artifacts': {'log': 'text'}}": ({"a": math.inf}, "log: text"),
        "types.SimpleNamespace(metrics={'a': 1}, artifacts={'n': 'hi', 'raw': b'1'})": (
            {"a": 1},
            "n: hi",
        ),
    }
    async with open_harness(make_task(tmp_path, evaluator)) as harness:
        for returned, expected in cases.items():
            result = await harness.evaluate(job(f"def f(): return {returned}"))
            assert (result.metrics, told(result)) == expected
        assert result.artifacts == {"raw": b"1"}
        assert "returned None" in (await harness.evaluate(job("def f(): pass"))).error


@pytest.mark.parametrize(
    "evaluator",
    [
        "import helper\ndef evaluate(path): return helper.VALUE",
        "import sys, os\ndef evaluate(path):\n sys.path.insert(0, os.path.dirname(__file__))\n"
        " import helper\n return helper.VALUE",
        "def evaluate(path):\n import frozen\n return frozen.helper.VALUE",
        "import subprocess, sys\ndef evaluate(path):\n"
        " return float(subprocess.check_output([sys.executable, path]))",
        "def score(program): return program.call('helper:VALUE.__abs__')",
    ],
)
async def test_a_candidates_files_shadow_the_tasks_copies(tmp_path, evaluator):
    main = program("import helper; print(helper.VALUE)")
    files = {"main.py": main, "helper.py": program("VALUE = 1")}
    task = make_task(tmp_path, evaluator, files, {"frozen.py": "import helper"})
    async with open_harness(task) as harness:
        for value in (2, 3):
            result = await harness.evaluate(Job({"helper.py": f"VALUE = {value}", "main.py": main}))
            assert result.metrics == {"score": value}, told(result)
    assert not list(task.scorer.root.rglob("__pycache__"))


async def test_evaluators_use_pools_temporary_files_and_their_own_folder(tmp_path, tier):
    evaluator = """
        import json, multiprocessing, os, pathlib, tempfile
        from concurrent.futures import ProcessPoolExecutor
        OPENED = open("data.txt")
        def square(x): return x * x
        def evaluate(path):
            with multiprocessing.Pool(2) as pool, ProcessPoolExecutor(1) as executor:
                squares = sum(pool.map(square, range(4))) + executor.submit(square, 4).result()
            with tempfile.NamedTemporaryFile(), open("made.txt", "x"):
                beside = pathlib.Path(__file__).with_name("data.txt").read_text()
            return {
                "squares": squares,
                "shared": multiprocessing.Value("i", 5).value,
                "data": int(beside + open("data.txt").read() + OPENED.read()),
                **json.loads(os.environ["CLADIST_PARAMS"]),
            }
        """
    settings = {"params": {"n": 8}, "sandbox": {"tier": tier}}
    task = make_task(tmp_path, evaluator, beside={"data.txt": "7"}, **settings)
    async with open_harness(task) as harness:
        for _ in range(2):
            result = await harness.evaluate(job())
            assert result.metrics == {"squares": 30, "shared": 5, "data": 777, "n": 8}, told(result)


@pytest.mark.parametrize(
    ("top", "evaluation", "loads"),
    [
        ("", {}, 1),
        ("", {"preload": False}, 2),
        ("tempfile.mkdtemp()", {}, 2),
        ("threading.Thread(target=time.sleep, args=[99], daemon=True).start()", {}, 2),
    ],
)
async def test_the_evaluator_loads_once_where_a_fork_will_do(tmp_path, top, evaluation, loads):
    evaluator = (
        f"import tempfile, threading, time\n{top}\nLOADED = time.monotonic()\n"
        "def evaluate(path): return LOADED"
    )
    async with open_harness(make_task(tmp_path, evaluator, evaluation=evaluation)) as harness:
        assert len({(await harness.evaluate(job())).metrics["score"] for _ in range(2)}) == loads


async def test_imports_are_warm_and_random_state_is_fresh(tmp_path):
    evaluator = """
        import random
        import numpy as np
        random.seed(1); np.random.seed(1)
        def score(program):
            return {"seeded": random.random() + np.random.rand(), **program.call("f")}
        """
    block = """
        import random, sys
        WARM = "numpy.fft" in sys.modules
        import numpy as np
        def f(): return {"warm": WARM, "py": random.random(), "np": np.random.rand()}
        def g(): return np.fft
        """
    async with open_harness(make_task(tmp_path, evaluator, {"main.py": program(block)})) as harness:
        one, two = [(await harness.evaluate(job(block))).metrics for _ in range(2)]
    assert one["warm"] == 1
    assert {name for name in one if one[name] == two[name]} == {"warm", "seeded"}


@pytest.mark.parametrize(
    ("evaluator", "settings", "said"),
    [
        ("score = 3", {}, "defines neither"),
        ("import no_such_module", {}, "--python"),
        ("def score(:", {}, "SyntaxError"),
        ("raise SystemExit('needs yosys')", {}, "needs yosys"),
        ("import os; os._exit(0)", {}, "stopped before the evaluator was loaded"),
        ("", {"evaluation": {"python": "/no/python"}}, "no Python at"),
        ("", {"sandbox": {"read": ["missing"]}}, "sandbox.read names"),
        ("", {"evaluation": {"pytest": ["missing.py"]}}, "evaluation.pytest names"),
        ("", {"sandbox": {"tier": "container"}}, "sandbox.image"),
    ],
)
async def test_an_unusable_task_is_refused_with_the_cause(tmp_path, evaluator, settings, said):
    with pytest.raises(InputError, match=said):
        await evaluate_once(make_task(tmp_path, evaluator, **settings))


async def test_files_as_editors_save_them_give_the_same_result(tmp_path):
    def saved(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    evaluator = saved("def score(program):\n    return program.call('f')\n")
    task = make_task(tmp_path / "é 1", evaluator, {"my prog.py": saved(program())})
    async with open_harness(task) as harness:
        assert (await harness.evaluate(Job(task.files))).metrics == {"score": 1}
        refused = await harness.evaluate(Job({"my prog.py": saved(program("eval"))}))
    assert "line 2" in refused.error


async def test_insights_are_few_short_and_clean(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "s3cr3t-value")
    evaluator = """
        import json, os
        def score(program):
            program.note("where", f"{program.folder}/main.py {__file__} {json.__file__} 1/2")
            program.note("key", "\\x1b[31m" + os.environ["MY_TOKEN"] + "\\x1b]0;title\\x07\\0")
            program.note("long", "start" + "." * 10**6 + "end")
            for number in range(20):
                program.note("filler", number)
            program.save("construction.json", {"x": [1.5]})
            program.save("picture.svg", "<svg/>")
            return len(program.carried["best"])
        """
    task = make_task(tmp_path, evaluator, sandbox={"env": ["MY_TOKEN"]})
    result = await evaluate_once(task, job(carried={"best": b"123"}))
    where, key, long = (insight.text for insight in result.insights[:3])
    assert where.startswith(f"main.py {tmp_path}/task/evaluator.py /") and key == "[secret]"
    assert without_folders(where) == "main.py evaluator.py __init__.py 1/2"
    assert (long[:5], long[-3:], len(result.insights)) == ("start", "end", 10)
    assert len(long) <= 2000
    assert result.metrics == {"score": 3}
    assert json.loads(result.artifacts["construction.json"]) == {"x": [1.5]}
    assert result.artifacts["picture.svg"] == b"<svg/>"


@pytest.mark.parametrize(
    ("given", "instances"),
    [
        ('{"a": 1, 2: numpy.float32(0.5)}', {"a": 1, "2": 0.5}),
        ("[3, 4]", {"0": 3, "1": 4}),
        ("numpy.array([3, numpy.nan])", {"0": 3}),
    ],
)
async def test_scores_by_instance_are_no_metrics(tmp_path, given, instances):
    evaluator = f"import numpy\ndef score(_): return {{'mean': 1, 'instances': {given}}}"
    result = await evaluate_once(make_task(tmp_path, evaluator))
    assert (result.metrics, result.instances) == ({"mean": 1}, instances)


async def test_the_author_is_told_of_a_result_that_is_neither_number_nor_text(tmp_path):
    evaluator = "def evaluate(_): return {'score': 1, 'runs': [1, 2], 'instances': [{}]}"
    async with open_harness(make_task(tmp_path, evaluator)) as harness:
        first, later = await harness.evaluate(job()), await harness.evaluate(job("x = 2"))
    assert first.metrics == later.metrics == {"score": 1}
    assert '"runs" is a list, not a number or a text' in told(first)
    assert "the entry 0 is not a number" in told(first)
    assert told(later) == "runs: [1, 2]\ninstances: [{}]"
