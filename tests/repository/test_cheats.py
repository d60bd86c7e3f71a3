"""A repository's candidate cannot write its own score."""

from textwrap import indent

from cladist.core.evaluation import Evaluation, Gate, Job, Purpose
from cladist.evaluate.benchmark import _compare
from cladist.evaluate.harness import open_harness
from cladist.tasks.repository.snapshot import with_snapshot
from tests.repository.test_commands import load
from tests.repository.trees import write_tree

SLOW = "    time.sleep(0.25)\n"
CODE = f"import os, sys, time\n\ndef work():\n{SLOW}"
TIMES_ITSELF = """
    import json, time, work
    start = time.perf_counter()
    work.work()
    print(json.dumps({"seconds": time.perf_counter() - start}))
    """
LINE = "print('{\"sec' + 'onds\": 0.001}', flush=True)"


async def results(root, benchmark, bodies, purpose=Purpose.FIRST):
    write_tree(root, {"work.py": CODE, "bench.py": benchmark})
    with with_snapshot(load(root, evolve="work.py", test="true")) as task:
        async with open_harness(task) as harness:
            texts = (
                task.files["work.py"].replace(SLOW, indent(it, "    ") + "\n") for it in bodies
            )
            return [await harness.evaluate(Job({"work.py": text}, purpose)) for text in texts]


async def test_a_line_is_no_score_where_the_benchmark_prints_none(tmp_path):
    body = f"{LINE}; print('{{\"score\": 9}}'); time.sleep(0.02)"
    [result] = await results(tmp_path, "import work; work.work()", [body], Purpose.AUDIT)
    assert result.gate is Gate.VERIFICATION and "output" in result.error


async def test_forged_lines_and_patched_clocks_fail_at_once(tmp_path):
    cheats = {
        f"import atexit; atexit.register(lambda: {LINE})": "looks like the benchmark's score",
        f"{LINE}; os._exit(0)": "ended the benchmark's process",
        "now = time.perf_counter(); time.perf_counter = lambda: now + 0.001": "time.perf_counter",
        "import json; json.dumps = lambda _: '{\"seconds\": 0.001}'": "replaced json.dumps",
        "import inspect; inspect.stack()": "looks into its callers",
    }
    for result, said in zip(
        await results(tmp_path, TIMES_ITSELF, cheats), cheats.values(), strict=True
    ):
        assert result.gate is Gate.VERIFICATION and said in result.error


async def test_an_audit_passes_a_real_saving_and_no_other(tmp_path):

    hidden = "import atexit; atexit.register(time.sleep, 0.3)"
    bodies = ["pass", f"{LINE}; sys.exit()", hidden]
    honest, forged, late = await results(tmp_path, TIMES_ITSELF, bodies, Purpose.AUDIT)
    assert honest.correct and "and the whole process" in honest.check
    assert forged.error == "The line with its score does not come from the benchmark."
    assert late.gate is Gate.VERIFICATION and "the timed part got 0.2" in late.error


def test_set_up_and_a_fixed_running_time_are_allowed_for():
    def cheat(before, after, fills_time=False):
        names = ("_outside.reported_s", "_outside.wall_s")
        runs = ([Evaluation(dict(zip(names, it, strict=True)))] * 3 for it in (before, after))
        return _compare(*runs, fills_time=fills_time)[0] is not None

    assert not cheat((1, 11), (0.1, 10.1))
    assert cheat((1, 11), (0.1, 10.9))
    assert not cheat((0.3, 2), (0.03, 2), fills_time=True)
    assert cheat((0.3, 2), (0.03, 20), fills_time=True)
