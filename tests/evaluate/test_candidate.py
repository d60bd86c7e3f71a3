import asyncio

import pytest

from cladist.core.evaluation import Gate, Job
from cladist.evaluate.harness import open_harness
from tests.evaluate.tasks import evaluate_once, job, make_task, need, program, told


async def test_calls_carry_plain_data_to_one_lasting_process(tmp_path):
    evaluator = """
        import numpy as np
        def score(program):
            array = np.arange(6).reshape(2, 3).T * 1j
            echoed = program.call("echo", array, (1, None), name=np.float32(2))
            assert echoed[0][0].dtype == array.dtype and (echoed[0][0] == array).all()
            assert (echoed[0][1], echoed[1]) == ((1, None), {"name": 2})
            assert program.map("count", [(1,), (2,)]) == [1, 3]
            return program.call("count", 4)
        """
    block = """
        seen = []
        def echo(*args, **kwargs): return args, kwargs
        def count(n): seen.append(n); print("saw", n); return sum(seen)
        """
    result = await evaluate_once(make_task(tmp_path, evaluator), job(block))
    assert (result.metrics, told(result)) == ({"score": 7}, "stdout: saw 1\nsaw 2\nsaw 4")


async def test_a_main_file_in_a_package_keeps_its_relative_imports(tmp_path):
    files = {"pkg/main.py": program("from .other import f"), "pkg/__init__.py": ""}
    task = make_task(tmp_path, files={**files, "pkg/other.py": "def f(): return 6"})
    assert (await evaluate_once(task)).metrics == {"score": 6}


async def test_commands_are_fed_measured_and_stopped(tmp_path):
    evaluator = """
        def raised(program, command, **options):
            try:
                program.run(command, **options)
            except Exception as error:
                return str(error)
        def score(program):
            data = bytes(range(256)) * 8192
            done = program.run(["cat"], stdin=data)
            assert done.stdout_bytes == data and done.peak_memory_mb > 0 and done.cpu_s > 0
            done = program.run(["sh", "-c", "sleep 0.1; echo no >&2; exit 3"], check=False)
            assert (done.returncode, done.stderr) == (3, "no\\n") and done.wall_s >= 0.1
            assert program.run(["sh", "-c", "sleep 999 & echo left"]).stdout == "left\\n"
            assert "Timeout" in raised(program, ["sleep", "999"], timeout=0.1)
            assert "sandbox.output_mb" in raised(program, ["yes"])
            assert "code 127" in raised(program, ["no-such-tool"])
            assert "code 1" in raised(program, ["cat", __file__])
            return 1
        """
    result = await evaluate_once(make_task(tmp_path, evaluator, sandbox={"output_mb": 4}))
    assert result.correct, told(result)


TOOLCHAINS = {
    "gcc": ("m.c", "int main() { return 7; }", ["gcc", "m.c"], ["./a.out"]),
    "g++": ("m.cpp", "int main() { return 7; }", ["g++", "m.cpp"], ["./a.out"]),
    "rustc": ("m.rs", "fn main() { std::process::exit(7) }", ["rustc", "m.rs"], ["./m"]),
    "javac": (
        "M.java",
        "class M { public static void main(String[] a) { System.exit(7); } }",
        ["javac", "M.java"],
        ["java", "M"],
    ),
    "yosys": (
        "m.v",
        "module m(input a, b, output y); assign y = a & b; endmodule",
        ["yosys", "-qp", "read_verilog m.v; techmap; abc"],
        ["sh", "-c", "exit 7"],
    ),
}


@pytest.mark.parametrize("tool", TOOLCHAINS)
async def test_toolchains_work_inside(tmp_path, tier, tool):
    need(tool)
    name, source, build, run = TOOLCHAINS[tool]
    evaluator = f"""
        def validate(program): program.run({build})
        def score(program): return program.run({run}, check=False).returncode
        """
    task = make_task(tmp_path, evaluator, {name: source}, sandbox={"tier": tier})
    async with open_harness(task) as harness:
        result = await harness.evaluate(Job(task.files))
        assert result.metrics == {"score": 7}, told(result)
        if tool == "gcc":
            broken = await harness.evaluate(Job({name: "int main() { return x; }"}))
            assert broken.gate is Gate.VALIDATION
            assert "m.c:1:21: error" in told(broken)


TIMED = """
    def check(args, output):
        assert output == args[0] + 1, "off by some"
    def score(program):
        return program.time("f", lambda rng: (rng.getrandbits(60),), check, repeats=3)
    """


async def test_timing_cannot_be_gamed(tmp_path):
    honest = """
        import time
        time.perf_counter = time.monotonic = lambda: 0
        seen = set()
        def f(x):
            assert x not in seen
            seen.add(x); print(len(seen)); time.sleep(0.02)
            return x + 1
        """
    cached = "memo = []\ndef f(x): memo.append(x + 1); return memo[0]"
    async with open_harness(make_task(tmp_path, TIMED)) as harness:
        result = await harness.evaluate(job(honest))
        assert result.metrics["score"] >= 0.02
        assert told(result) == "stdout: 1\n2\n3\n4"
        result = await harness.evaluate(job(cached))
        assert (result.gate, result.error) == (
            Gate.VERIFICATION,
            "A timed output was wrong. off by some",
        )


async def test_commands_are_timed_too(tmp_path):
    evaluator = """
        def score(program):
            command = ["sh", "-c", "sleep 0.02; cat"]
            return program.time(command, lambda rng: str(rng.random()), str.__eq__, repeats=1)
        """
    assert (await evaluate_once(make_task(tmp_path, evaluator))).metrics["score"] >= 0.02


async def test_nothing_else_runs_during_quiet_and_waiting_costs_no_time(tmp_path):
    evaluator = """
        import contextlib, time
        def score(program):
            with program.quiet() if program.seed else contextlib.nullcontext():
                start = time.monotonic()
                time.sleep(0.6)
                return {"start": start, "end": time.monotonic()}
        """
    seeds = [0, 1, 1, 1, 0, 1, 1]
    async with open_harness(make_task(tmp_path, evaluator, evaluation={"timeout": 3})) as harness:
        results = await asyncio.gather(*(harness.evaluate(job(seed=seed)) for seed in seeds))
    assert all(result.correct for result in results)
    spans = [result.metrics for result in results]
    for seed, span in zip(seeds, spans, strict=True):
        overlapping = [s for s in spans if s["start"] < span["end"] and span["start"] < s["end"]]
        assert not seed or overlapping == [span]
