"""Objects that an evaluator holds, and functions that it passes."""

import pytest

from cladist.core.evaluation import Gate, Purpose
from cladist.evaluate.child import calls, codec
from cladist.evaluate.harness import open_harness
from tests.evaluate.tasks import evaluate_once, job, make_task, told

COUNTER = """
    class Counter:
        def __init__(self, start=0): self.total = start
        def add(self, n): self.total += n; return self.total
        def take(self, other): return self.add(other.total)
        def itself(self): return self
        def die(self): import os; os._exit(3)
        def __eq__(self, other): return True
        def __bool__(self): return False
        def __float__(self): return 99.0
    def alive():
        import gc
        return sum(type(it) is Counter for it in gc.get_objects())
    """
COUNTED = """
    import cladist
    def score(program):
        asked = []
        def f(x):
            asked.append(x)
            if len(asked) > 50:
                raise cladist.Invalid("Too many calls.", credit=0.5)
            return 1 / x
        program.call("use", f)
        return len(asked)
    """


async def test_a_handle_keeps_its_object_and_forwards_only_methods(tmp_path):
    evaluator = """
        import pytest
        def score(program):
            one, two = program.create("Counter", 1), program.create("Counter", start=10)
            assert (one.add(2), two.add(n=5), one.take(two)) == (3, 15, 18)
            assert one != 5 and one
            with pytest.raises(TypeError):
                float(one)
            with pytest.raises(Exception, match="Counter cannot be sent"):
                one.itself()
            for _ in range(20):
                program.create("Counter")
            return program.call("alive")
        """
    result = await evaluate_once(make_task(tmp_path, evaluator), job(COUNTER))
    assert result.metrics == {"score": 3}, told(result)


async def test_a_handle_dies_with_its_process(tmp_path):
    evaluator = """
        import pytest
        def score(program):
            old = program.create("Counter", 1)
            with pytest.raises(Exception, match="exited with code 3"):
                old.die()
            new = program.create("Counter", 7)
            for stale in (lambda: old.add(1), lambda: new.take(old)):
                with pytest.raises(Exception, match="has ended"):
                    stale()
            return new.add(0)
        """
    result = await evaluate_once(make_task(tmp_path, evaluator), job(COUNTER))
    assert result.metrics == {"score": 7}, told(result)


async def test_callbacks_nest_last_and_raise_the_evaluators_own_exceptions(tmp_path):
    evaluator = """
        class Spent(Exception): pass
        def spent(): raise Spent
        def score(program):
            def down(n):
                return n and n + program.call("apply", down, n - 1)
            kept = program.create("Keeper", lambda pair: {pair})
            assert kept.use() == {(1, 2)}
            try:
                program.call("apply", spent)
            except Spent:
                return down(4)
        """
    block = """
        def apply(f, *args): return f(*args)
        class Keeper:
            def __init__(self, f): self.f = f
            def use(self): return self.f((1, 2))
        """
    result = await evaluate_once(make_task(tmp_path, evaluator), job(block))
    assert result.metrics == {"score": 10}, told(result)


FORGE = """
    import os, stat, struct
    def use(f):
        for fd in range(3, 64):
            try:
                if stat.S_ISFIFO(os.fstat(fd).st_mode): os.write(fd, {})
            except OSError: pass
        import time; time.sleep(30)
    """
UNKNOWN_CALLBACK = calls.pack(calls.CALL_WITH_KEYWORDS, 5, b"", codec.encode(((), {})))
MISBEHAVING = {
    "catches the verdict": (
        "def use(f):\n    while True:\n        try: f(1)\n        except BaseException: pass",
        "Too many calls.",
    ),
    "passes an object": ("def use(f): f(object())", "object cannot be sent"),
    "passes a function": ("def use(f): f(print)", "cannot be sent"),
    "returns the callback": ("def use(f): return f", "function cannot be sent"),
    "forges a callback": (FORGE.format(UNKNOWN_CALLBACK), "function that it was not given"),
    "writes rubbish": (FORGE.format("b'x' * 40"), "unusable answer"),
    "announces too much": (FORGE.format("struct.pack('<BHII', 5, 0, 0, 2**31)"), "larger than"),
    "does not catch": ("def use(f): f(0)", "ZeroDivisionError"),
}


async def test_a_candidate_gains_nothing_by_misusing_a_callback(tmp_path):
    async with open_harness(make_task(tmp_path, COUNTED)) as harness:
        for name, (block, said) in MISBEHAVING.items():
            result = await harness.evaluate(job(block))
            assert said in (result.error or ""), name
            assert (result.gate is Gate.VERIFICATION) == (name == "catches the verdict")
            assert "asked" not in told(result)


@pytest.mark.parametrize(
    ("block", "count"),
    [
        ("def use(f):\n    try: f(0)\n    except ZeroDivisionError: f(1)", 2),
        (
            "from concurrent.futures import ThreadPoolExecutor as Pool\n"
            "def use(f): assert [*Pool(4).map(f, range(1, 41))] == [1 / n for n in range(1, 41)]",
            40,
        ),
    ],
)
async def test_every_call_of_a_callback_is_counted(tmp_path, block, count):
    result = await evaluate_once(make_task(tmp_path, COUNTED), job(block))
    assert result.metrics == {"score": count}, told(result)


async def test_an_audit_of_the_score_form_runs_no_program(tmp_path):
    audit = job("raise SystemExit", purpose=Purpose.AUDIT)
    result = await evaluate_once(make_task(tmp_path), audit)
    assert result.correct and "apart from the evaluator" in result.check


@pytest.mark.parametrize("use", ["bool(it.total)", "it.total == 0", "setattr(it, 'total', 1)"])
async def test_an_attribute_of_a_handle_never_passes_for_its_value(tmp_path, use):
    evaluator = f"def score(program):\n    it = program.create('Counter')\n    return 1 + {use}"
    result = await evaluate_once(make_task(tmp_path, evaluator), job(COUNTER))
    assert "A handle forwards no attribute" in result.error
