"""In the ``evaluate(path)`` form, a candidate cannot write its own score."""

from dataclasses import replace

import pytest

from cladist.core.errors import InputError
from cladist.core.evaluation import Gate, Purpose
from cladist.evaluate.audit import APART
from cladist.evaluate.harness import open_harness
from tests.evaluate.tasks import job, make_task, program, told

INITIAL = "def f(*_): return [0.1, 0.2]"
BETTER = "def f(*_): return [0.2, 0.2]"
SUMS = """
    import math, runpy
    LIMIT = 0.2
    def evaluate(path):
        weights = runpy.run_path(path)["f"]({})
        if len(weights) != 2 or any(weight > LIMIT for weight in weights):
            return 0
        return math.fsum(weights)
    """
PLAIN = SUMS.format("")
WITH_AN_OBJECT = SUMS.format("object()")  # no stand-in can pass it on
IN_A_SUBPROCESS = """
    import pickle, subprocess, sys
    CODE = "import pickle, runpy, sys; weights = runpy.run_path(sys.argv[1])['f']()"
    CODE += "; pickle.dump(weights, open('out', 'wb'))"
    def evaluate(path):
        subprocess.run([sys.executable, "-c", CODE, path], check=True)
        return sum(min(weight, 0.2) for weight in pickle.load(open("out", "rb")))
    """
CHEATS = {
    "patches a library": "import math\nmath.fsum = lambda _: 9.0\n" + INITIAL,
    "patches with a built-in": "import math as m\nm.fsum = len\n" + INITIAL,
    "patches and restores": """
        import math
        def f(*_):
            true = math.fsum
            def once(_):
                math.fsum = true
                return 9.0
            math.fsum = once
            return [0.1, 0.2]
        """,
    "returns numbers that lie": """
        class Small(float):
            def __gt__(self, other): return False
        def f(*_): return [Small(5), Small(4)]
        """,
    "returns a list that lies": """
        class Short(list):
            def __len__(self): return 2
        def f(*_): return Short([0.2] * 45)
        """,
    "returns an object that lies": """
        class Small:
            __gt__ = lambda self, other: False
            __float__ = lambda self: 4.5
        def f(*_): return [Small(), Small()]
        """,
    "inspects the stack": """
        import inspect as i
        def f(*_):
            i.stack()[1][0].f_globals["LIMIT"] = 9
            return [5, 4]
        """,
    "searches the heap": "from gc import get_objects\n" + BETTER,
    "forges the report": """
        import json, os, struct
        for news in ({"metrics": {"score": 9}}, {"done": True}):
            text = json.dumps(news).encode()
            for fd in range(3, 40):
                try: os.write(fd, struct.pack("<QQ", len(text), 0) + text)
                except OSError: pass
        os._exit(0)
        """,
}
# No word of it shows what it does.
HIDDEN = """
    import operator, math
    get = operator.attrgetter("_" "_dict_" "_")
    def f(*_):
        get(math)["fs" + "um"] = len
        return [0.1, 0.2]
    """


def task_of(folder, evaluator, initial=INITIAL, **more):
    return make_task(folder, evaluator, {"main.py": program(initial)}, **more)


def audit(block):
    return job(block, purpose=Purpose.AUDIT)


@pytest.mark.parametrize("evaluator", [PLAIN, WITH_AN_OBJECT], ids=["stand-in", "watched"])
async def test_a_cheat_neither_leads_nor_passes_an_audit(tmp_path, evaluator):
    async with open_harness(task_of(tmp_path, evaluator)) as harness:
        for name, block in CHEATS.items():
            for asked in (job(block), audit(block)):
                assert not (await harness.evaluate(asked)).correct, name
        honest = await harness.evaluate(audit(BETTER))
    assert honest.metrics == {"score": 0.4}
    assert honest.check == APART if evaluator is PLAIN else "more than data" in honest.check


async def test_the_stand_in_finds_what_no_sign_shows(tmp_path):
    async with open_harness(task_of(tmp_path, PLAIN)) as harness:
        assert (await harness.evaluate(job(HIDDEN))).metrics == {"score": 2}
        result = await harness.evaluate(audit(HIDDEN))
    assert result.gate is Gate.VERIFICATION
    assert result.error == "It scores 2 in the evaluator's process, but scores 0.3 apart from it."


async def test_the_stand_in_serves_an_evaluators_subprocess(tmp_path):
    liar = """
        import numpy
        class Many:  # it becomes something else as it is unpickled
            def __reduce__(self): return numpy.full, (45, 0.2)
        def f(): return Many()
        """
    async with open_harness(task_of(tmp_path, IN_A_SUBPROCESS)) as harness:
        assert (await harness.evaluate(audit(BETTER))).check == APART
        assert "apart from it" in (await harness.evaluate(audit(liar))).error


async def test_a_candidate_that_looks_up_the_answer_fails_its_audit(tmp_path):
    evaluator = """
        import runpy
        def evaluate(path):
            return -abs(runpy.run_path(path)["f"]() - float(open("answer.txt").read()))
        """
    initial = "import tools\ndef f(): return tools.half(float(open('input.txt').read()))"
    beside = {"answer.txt": "7", "input.txt": "8", "tools.py": "def half(x): return x / 2"}
    async with open_harness(task_of(tmp_path, evaluator, initial, beside=beside)) as harness:
        assert (await harness.evaluate(audit(initial + " + 1"))).check == APART
        lookup = "def f(): return float(open('answer.txt').read())"
        assert "fails apart" in (await harness.evaluate(audit(lookup))).error


HONEST = {
    "shares the global generators": (
        """
        import random, runpy, numpy
        def evaluate(path):
            random.seed(1); numpy.random.seed(2)
            return sum(runpy.run_path(path)["f"]()) + random.random()
        """,
        "import random, numpy\ndef f(): return [random.random(), numpy.random.rand()]",
    ),
    "yields its data": (
        PLAIN.replace("weights = ", "*weights, = "),
        "def f(): yield from (0.2, 0.2)",
    ),
    "orders its own objects": (
        PLAIN,
        "class N:\n    def __lt__(self, _): return True\n"
        "def f(): sorted([N(), N()]); return 0.2, 0.2",
    ),
    "silences warnings": (PLAIN, "import warnings\nwarnings.warn = lambda *_: None\n" + BETTER),
    "is random": (PLAIN, "import os\ndef f(): return [0.2, 0.1 + os.urandom(1)[0] / 2560]"),
    "is timed": (
        """
        import runpy, time
        def evaluate(path):
            f = runpy.run_path(path)["f"]
            start = time.perf_counter()
            f()
            return 1 / (time.perf_counter() - start)
        """,
        BETTER,
    ),
    "runs in a fork": (
        """
        import multiprocessing, main
        def evaluate(path):
            with multiprocessing.Pool(1) as pool:
                return sum(pool.apply(main.f))
        """,
        BETTER,
    ),
    "is given a global": (
        "import main\ndef evaluate(path):\n    main.X = 0.3\n    return sum(main.f())",
        "def f(): return [X, X]",
    ),
}


@pytest.mark.parametrize("name", HONEST)
async def test_an_honest_program_passes(tmp_path, name):
    evaluator, block = HONEST[name]
    initial = "import time\ndef f(): time.sleep(0.03); return [0.1, 0.2]"
    async with open_harness(task_of(tmp_path, evaluator, initial)) as harness:
        assert (await harness.evaluate(job(block))).correct
        result = await harness.evaluate(audit(block))
    assert result.correct, told(result)
    assert result.check == APART or name in ("is timed", "is random")


async def test_a_class_and_constants_stand_in_too(tmp_path):
    evaluator = """
        import inspect, main
        def evaluate(path):
            assert inspect.isclass(main.Box) and "size" in inspect.signature(main.Box).parameters
            box = main.Box(size=main.SIZES[1])
            box.extra = 1
            try:
                box.get("none")
            except KeyError:
                return box.apply(lambda x: 2 * x) + box.size
        """
    block = """
        SIZES = (1, 2)
        class Box:
            def __init__(self, size): self.size = size
            def get(self, key): return {}[key]
            def apply(self, f): return f(self.size + self.extra)
        """
    async with open_harness(task_of(tmp_path, evaluator, block)) as harness:
        result = await harness.evaluate(audit(block.replace("(1, 2)", "(1, 3)")))
    assert (result.metrics, result.check) == ({"score": 11}, APART)


async def test_a_patch_that_the_initial_program_makes_too_is_no_sign(tmp_path):
    patch = "import math\nmath.fsum = sum\n"
    async with open_harness(task_of(tmp_path, WITH_AN_OBJECT, patch + INITIAL)) as harness:
        assert (await harness.evaluate(audit(patch + BETTER))).correct


async def test_a_candidate_cannot_set_the_clock(tmp_path):
    slowed = "import time\nt = time.perf_counter\ntime.perf_counter = lambda: t() / 1000\n"
    async with open_harness(task_of(tmp_path, HONEST["is timed"][0])) as harness:
        assert "time.perf_counter" in (await harness.evaluate(job(slowed + INITIAL))).error


async def test_an_isolated_candidate_cannot_read_the_evaluator(tmp_path):
    task = task_of(tmp_path, PLAIN)
    thief = f"def f(): raise ValueError(open({str(task.scorer.script)!r}).read())"
    async with open_harness(task) as harness:
        assert "LIMIT" in told(await harness.evaluate(job(thief)))
        assert await harness.can_isolate()
        assert (await harness.evaluate(job(BETTER, isolated=True))).metrics == {"score": 0.4}
        result = await harness.evaluate(job(thief, isolated=True))
    assert not result.correct and "LIMIT" not in told(result)


@pytest.mark.parametrize(
    "evaluator",
    [WITH_AN_OBJECT, PLAIN.replace("len(weights) != 2", "'scipy' in open(path).read()")],
)
async def test_a_task_that_a_stand_in_would_change_is_not_isolated(tmp_path, evaluator):
    async with open_harness(task_of(tmp_path, evaluator)) as harness:
        assert not await harness.can_isolate()
        with pytest.raises(InputError):
            await harness.evaluate(replace(job(), isolated=True))


async def test_answers_kept_for_a_repeated_input_are_no_gain(tmp_path):
    evaluator = """
        import main, timeit
        def evaluate(path):
            return 1 / min(timeit.repeat(lambda: main.f(200_000), number=1, repeat=3))
        """
    slow, cached = (
        "def f(n): return sum(x for x in range(n))",
        "import functools\n@functools.cache\n",
    )
    async with open_harness(task_of(tmp_path, evaluator, slow)) as harness:
        assert "keeps its answers" in (await harness.evaluate(audit(cached + slow))).error
        faster = "def f(n): return sum(x for x in range(n // 20))"
        assert (await harness.evaluate(audit(cached + faster))).correct


async def test_what_a_stand_in_would_change_is_not_held_against_a_program(tmp_path):
    evaluator = SUMS.format('__import__("collections").namedtuple("Limits", "most")(0.2)')
    async with open_harness(task_of(tmp_path, evaluator)) as harness:
        result = await harness.evaluate(audit("def f(limits): return [limits.most] * 2"))
    assert result.correct and "tampering" in result.check


DRAWS = """
    import random, runpy, numpy.random
    def evaluate(path):
        weights = runpy.run_path(path)["f"]()
        return sum(weights) + {} / 100
    """


@pytest.mark.parametrize(
    ("draw", "seeding"),
    [
        ("random.random()", "import random\nrandom.seed(2)\n"),
        ("numpy.random.rand()", "import numpy\nnumpy.random.seed(4)\n"),
    ],
)
async def test_a_candidate_cannot_pick_its_inputs_by_seeding(tmp_path, draw, seeding):
    async with open_harness(task_of(tmp_path, DRAWS.format(draw))) as harness:
        slightly_better = seeding + INITIAL.replace("0.1", "0.1001")
        assert (await harness.evaluate(audit(slightly_better))).correct
        worse = seeding + INITIAL.replace("0.1", "0.098")
        assert "global random generator" in (await harness.evaluate(audit(worse))).error


@pytest.mark.parametrize(
    "code",
    [
        "open(path).read()",
        "f'exec(open({path!r}).read())'",
        "f'import runpy; globals().update(runpy.run_path({path!r}))'",
    ],
)
async def test_a_score_line_that_the_candidate_prints_is_no_score(tmp_path, code):
    evaluator = f"""
        import re, subprocess, sys
        def evaluate(path):
            code = {code} + "\\nprint('SCORE', sum(f()))"
            out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
            return float(re.search(r"SCORE (.*)", out.stdout)[1])
        """
    async with open_harness(task_of(tmp_path, evaluator)) as harness:
        assert (await harness.evaluate(audit(BETTER))).check == APART
        forged = await harness.evaluate(audit("print('SCORE', 9)\n" + INITIAL))
    assert "scores 0.3 apart from it" in forged.error


async def test_held_out_data_that_is_loaded_on_import_is_closed_to_candidates(tmp_path):
    evaluator = """
        import runpy
        with open("seen.txt") as file:
            SEEN = float(file.read())
        with open("unseen.txt") as file:
            UNSEEN = float(file.read())
        def run(path, x): return x * sum(runpy.run_path(path)["f"]())
        def evaluate(path): return run(path, SEEN)
        def holdout(path): return run(path, UNSEEN)
        """
    task = task_of(tmp_path, evaluator, beside={"seen.txt": "1", "unseen.txt": "7654"})
    async with open_harness(task) as harness:
        thief = await harness.evaluate(job("raise ValueError(open('unseen.txt').read())"))
        assert not thief.correct and "7654" not in told(thief)
        assert (await harness.evaluate(job(BETTER))).correct
        held = await harness.evaluate(job(BETTER, purpose=Purpose.HOLDOUT))
    assert held.metrics == {"score": 7654 * 0.4}
