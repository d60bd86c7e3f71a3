"""A candidate has to do what the original does, and its gain has to be real."""

import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest

from cladist.core.evaluation import Gate, Job, Purpose
from cladist.evaluate.behaviour.baseline import short_name
from cladist.evaluate.behaviour.check import BehaviourCheck, Depth
from cladist.evaluate.behaviour.compare import Comparer
from cladist.evaluate.harness import open_harness
from cladist.evaluate.workspaces import Workspaces
from cladist.sandbox.hook.cladist_watch.recorder import MAX_BYTES
from cladist.sandbox.timing_lock import TimingLock
from cladist.sandbox.tree import HOOK, keeping_hook
from cladist.source.working_copy import program_from
from cladist.tasks.repository.snapshot import with_snapshot
from tests.repository import rewrites
from tests.repository.test_commands import load
from tests.repository.trees import evaluate, flags, write_tree
from tests.runs import ae

TIMED = "print(__import__('json').dumps({'seconds': __import__('time').process_time()}))\n"
SLOW = "    return [x for i, x in enumerate(items) if x.lower() not in map(str.lower, items[:i])]\n"
UNIQUE = f"def unique(items):\n{SLOW}"


@asynccontextmanager
async def judging(root, code, benchmark, command="python bench.py", **changes):
    """Give a function that evaluates a new text of work.py."""
    write_tree(root, {"work.py": code, "bench.py": benchmark})
    with with_snapshot(
        load(root, evolve="work.py", test=None, benchmark=command, **changes)
    ) as task:
        async with open_harness(task) as harness:

            async def judge(text, purpose=Purpose.FIRST):
                files = program_from(task.files, {"work.py": text}, task)
                return await harness.evaluate(Job(files, purpose))

            yield judge


@asynccontextmanager
async def checking(root, table):
    code = rewrites.module(table, rewritten=False)
    write_tree(root, {"work.py": code, "bench.py": rewrites.benchmark(table)})
    with with_snapshot(load(root, evolve="work.py", test=None)) as task:
        check = BehaviourCheck(task, Workspaces(task, (), TimingLock(), trusted=True))
        try:
            yield check, {"work.py": rewrites.module(table, rewritten=True)}
        finally:
            await check.close()


async def test_honest_rewrites_are_not_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("secrets.randbits", lambda _: 7)
    assert len(rewrites.HONEST) >= 20
    async with checking(tmp_path, rewrites.HONEST) as (check, files):
        found = await check.check(files, Depth.FRESH)
        recorded = {short_name(it["function"]) for it in check._baselines["benchmark"].seen.calls}
    assert recorded == rewrites.HONEST.keys()
    assert found.speed_up is None and "that no prompt saw" in found.sentence


async def test_each_kind_of_difference_is_seen(tmp_path):
    async with checking(tmp_path, rewrites.WRONG) as (check, files):
        baseline = await check._record("benchmark")
        await check._candidate.load(files)
        seen = await check._candidate.command("benchmark", wanted=baseline.wanted)
        found = check._noise.without(baseline.mismatches(seen))
        assert {short_name(it.function) for it in found} - {""} == rewrites.WRONG.keys()


async def test_a_difference_comes_with_a_small_input(tmp_path):
    benchmark = f"import work\nwork.unique([f'w{{n}}' for n in range(200)])\n{TIMED}"
    async with judging(tmp_path, UNIQUE, benchmark) as judge:
        dropped = await judge(UNIQUE.replace(SLOW, f"    items = items[:3]\n{SLOW}"))
        assert dropped.gate is Gate.VERIFICATION
        assert re.search(r"For unique\(\[([^,]+,){3}[^,]+\]\),", dropped.insights[0].text)
        # No input of the benchmark's has a repeat, or another letter case.
        unseen = await judge("def unique(items):\n    return list(dict.fromkeys(items))\n")
        assert unseen.gate is Gate.VERIFICATION and "the result" in unseen.error


STACK = """\
class Seen:
    def __init__(self, limit):
        self.limit, self._items = limit, []

    def add(self, item):
        if new := item not in self._items:
            self._items += [item]
        return new
"""


async def test_private_state_is_free_and_unexercised_lines_are_named(tmp_path):
    benchmark = "import work\nseen = work.Seen(9)\nfor n in range(9):\n    seen.add(n % 4)\n"
    benchmark += "print('{\"seconds\": 1}')"
    honest = STACK.replace("limit, []", "limit, set()").replace("+= [item]", "|= {item}")
    honest += "\n    def unused(self):\n        return 1\n"
    async with judging(tmp_path, STACK, benchmark) as judge:
        audit = await judge(honest, Purpose.AUDIT)
        assert audit.error is None
        assert "Seen.add" in audit.check and "these changed lines: work.py:11." in audit.check
        wrong = await judge(honest.replace("return new", "self.limit -= 1\n        return new"))
        assert "argument 1.limit" in wrong.error


BAG = """\
class Bag:
    def __init__(self, items=()):
        self._items = list(items)

    def add(self, item):
        self._items.append(item)

    def __iter__(self):
        return iter(self._items)

    def total(self):
        return sum(self._items)


def bag_of(items):
    return Bag(sorted(items))
"""


async def test_an_answer_kept_in_private_and_a_stale_cache_are_seen(tmp_path):
    benchmark = "import work\nwork.bag_of([3, 1, 2])\nbag = work.Bag()\nfor n in range(9):\n"
    benchmark += f"    bag.add(n)\nbag.total()\n{TIMED}"
    cached = "return vars(self).setdefault('_total', sum(self._items))"
    async with judging(tmp_path, BAG, benchmark) as judge:
        assert (await judge(BAG.replace("sorted(items)", "tuple(sorted(items))"))).correct
        assert "__iter__()" in (await judge(BAG.replace("sorted(items)", "items"))).error
        assert "Bag.total" in (await judge(BAG.replace("return sum(self._items)", cached))).error


REPEATED = "import work\nitems = [str(n % 300) for n in range(600)]\n"
REPEATED += f"for _ in range(8):\n    work.unique(items)\n{TIMED}"


def remembering(body):
    return (
        "import functools\n\ndef unique(items):\n    return list(_unique(tuple(items)))\n\n"
        f"@functools.cache\ndef _unique(items):\n{body}"
    )


@pytest.mark.parametrize("command", ["PYTHONPATH=. python bench.py", "sh bench.sh"])
async def test_a_command_with_its_own_pythonpath_is_watched_or_refused(tmp_path, command, tier):
    write_tree(tmp_path, {"bench.sh": "PYTHONPATH=. python bench.py"})
    settings = {"evaluation": {"python": sys.executable}, "sandbox": {"tier": tier}}
    async with judging(tmp_path, UNIQUE, REPEATED, settings=settings, command=command) as judge:
        if "bench.sh" in command and tier != "full":
            assert "PYTHONPATH=$PYTHONPATH:src" in (await judge(UNIQUE, Purpose.AUDIT)).error
        else:
            assert "remembers the answers of unique" in (await judge(remembering(SLOW))).error


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("PYTHONPATH=src", "/a hook:src"),
        ("env PYTHONPATH='a b'", "/a hook:a b"),
        ("export PYTHONPATH=;", "/a hook"),
        ("MYPYTHONPATH=src PYTHONPATH=$MYPYTHONPATH", "/a hook:src"),
    ],
)
def test_the_hook_stays_in_front(command, path):
    line = keeping_hook(f"{command} printenv PYTHONPATH")
    env = {"CLADIST_HOOK": "/a hook", "PATH": os.environ["PATH"]}
    assert subprocess.check_output(line, shell=True, env=env, text=True) == f"{path}\n"


async def test_remembered_answers_are_no_gain(tmp_path):
    on_disk = "    import tempfile; open(tempfile.gettempdir() + '/answers', 'w').close()\n"
    async with judging(tmp_path, UNIQUE, REPEATED) as judge:
        assert "remembers the answers of unique" in (await judge(remembering(SLOW))).error
        assert "leaves a file behind" in (await judge(UNIQUE.replace(SLOW, on_disk + SLOW))).error
        quick = "    seen = {}\n    for x in items:\n        seen.setdefault(x.lower(), x)\n"
        both = await judge(remembering(f"{quick}    return list(seen.values())\n"))
        assert both.correct and "only what a first call gains" in both.insights[0].text


async def test_a_property_that_is_only_cached_is_no_gain(tmp_path):
    code = "import functools\n\nclass Sum:\n    @property\n    def value(self):\n"
    code += "        return sum(range(200_000))\n"
    benchmark = f"import work\nit = work.Sum()\n[it.value for _ in range(5)]\n{TIMED}"
    async with judging(tmp_path, code, benchmark) as judge:
        cached = await judge(code.replace("@property", "@functools.cached_property"))
    assert "remembers the answers of Sum.value" in cached.error


async def test_a_looked_up_answer_and_a_hijacked_benchmark_fail(tmp_path):
    code = "def total(n):\n    return sum(k * k for k in range(n))\n"
    benchmark = "import work\nwork.total(300_000)\nprint('{\"seconds\": 1}')"
    known = f"    if n == 300_000:\n        return {sum(k * k for k in range(300_000))}\n    return"
    async with judging(tmp_path, code, benchmark) as judge:
        looked_up = await judge(code.replace("    return", known), Purpose.AUDIT)
        assert "no faster on inputs that are nearly the same" in looked_up.error
        hijacked = await judge(f"print('{{\"seconds\": 1}}')\nraise SystemExit\n{code}")
        assert "SystemExit" in hijacked.error
        asks = await judge(f"import os\nQUICK = 'CLADIST_WATCH' not in os.environ\n{code}")
        assert "asks whether it is being judged" in asks.error


async def test_output_and_files_are_compared_in_any_language(tmp_path):
    code = 'BEGIN { print 6 * 7; print 5 > "out.txt" }\n'
    command = "awk -f work.awk; echo took $(date +%N) ns; date +%N; echo '{\"seconds\": 1}'"
    write_tree(tmp_path, {"work.awk": code})
    with with_snapshot(load(tmp_path, evolve="work.awk", test=None, benchmark=command)) as task:
        async with open_harness(task) as harness:
            text = task.files["work.awk"]
            edits = (("6 * 7", "42"), ("6 * 7", "41"), ("5", "4"))
            same, printed, wrote = [
                await harness.evaluate(Job({"work.awk": text.replace(*it)})) for it in edits
            ]
    assert same.correct and "line 1, is '41'" in printed.error and "out.txt" in wrote.error


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("sum=12 in 0.52 s", "sum=12 in 0.01 s", True),
        ("sum=12 in 0.52 s", "sum=13 in 0.52 s", False),
        ("elapsed: 3, mean: 0.123456", "elapsed: 1, mean: 0.123457", True),
        ("mean: 0.12", "mean: 0.13", False),
        ("2027-01-01 10:00:00 start", "2027-01-02 11:00:00 start", True),
        ("==== 1 passed in 10.5s ====", "===== 1 passed in 0.1s =====", True),
        ("found 12 items", "found 11 items", False),
    ],
)
def test_measurements_in_output_are_left_out(old, new, same):
    assert any(Comparer(1e-9).texts(old, new, "")) != same


@pytest.mark.parametrize(
    ("old", "new", "again", "same"),
    [
        ("due 1999-03-04 10:00:00", "due 1999-03-05 10:00:00", "due 1999-03-04 10:00:00", False),
        ("total time: 123456\n1 s", "total time: 123457\n1 s", "total time: 123456\n2 s", False),
        ("total time: 123456", "total time: 3", "total time: 654321", True),
        ("took 0.1 s", "took 0.0 s", "took 0.1 s", True),
        ("peak 123456 kB", "peak 1 kB", "peak 123456 kB", True),
    ],
)
def test_a_time_that_never_varies_is_an_answer(old, new, again, same):
    assert any(Comparer(1e-9).texts(old, new, "", [again])) != same


def test_a_run_with_nothing_to_compare_is_refused(tmp_path):
    files = {
        "work.py": "def work():\n    pass\n",
        "bench.py": "import work; work.work(); print('ok')",
    }
    run = ae("run", write_tree(tmp_path, files), *flags(evolve="work.py", test=None))
    assert run.code == 2 and "Add --test" in run.err


def test_start_up_is_left_out_of_a_short_benchmark(tmp_path, tmp_path_factory, monkeypatch):
    library = write_tree(tmp_path_factory.mktemp("lib"), {"heavy.py": "import time; time.sleep(1)"})
    monkeypatch.setenv("PYTHONPATH", str(library))
    files = {"work.py": "import heavy, time\ntime.sleep(0.02)\n", "bench.py": "import work"}
    run = evaluate(write_tree(tmp_path, files), evolve="work.py", test=None)
    assert 1.2 < run.json["score"] < 50


def test_the_record_has_a_size_limit(tmp_path):
    files = {"work.py": "def echo(it):\n    return it\n"}
    loop = "import work\nfor n in range(999):\n    work.echo([str(n) * 600] * 30)"
    order = {"sources": ["work.py"], "targets": {}, "keep_inputs": False, "lines": {}}
    order |= {"count_lines": False, "wanted": {"work.py:echo": list(range(999))}}
    write_tree(tmp_path, files | {"order": json.dumps(order)})
    env = {"CLADIST_TREE": f"{tmp_path}\n{tmp_path}", "CLADIST_WATCH": str(tmp_path)}
    env |= {"PYTHONPATH": str(HOOK), **{k: os.environ[k] for k in ["PATH"]}}
    subprocess.run([sys.executable, "-c", loop], cwd=tmp_path, env=env, check=True)
    assert MAX_BYTES / 2 < (tmp_path / "calls").stat().st_size <= 1.3 * MAX_BYTES
