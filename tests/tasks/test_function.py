import functools
import importlib
import linecache
import math
import threading
import xml.dom.minidom
from dataclasses import dataclass
from fractions import Fraction
from random import Random

import numpy as np
import pytest

from cladist.compat.load import load_task
from cladist.core.errors import InputError
from cladist.core.evaluation import Gate
from cladist.core.settings import Settings
from cladist.source.blocks import bodies
from cladist.tasks.function import function_source, function_task
from tests.tasks.folders import edited, evaluate, told, write

WEIGHTS = np.array([1.0, 2.0])
HALF = Fraction(1, 2)
UNUSED = "not carried"
LOCK = threading.Lock()


@dataclass
class Pair:
    left: float
    right: float


@functools.cache
def double(x):
    return 2 * x


def guess(x: Random, power=HALF):
    assert xml.dom.minidom.Document
    pair = Pair(*WEIGHTS)
    return float(double(x) ** power * pair.right) + 0.25


def score(candidate):
    value = candidate(8)
    assert value < 100, "far too high"
    return -math.fabs(value - 9)


def make(tmp_path, function, scorer=score):
    return function_task(function, scorer, tmp_path / "task", {}, Settings())


async def test_a_function_becomes_a_lasting_task_with_all_that_it_uses(tmp_path):
    task = make(tmp_path, guess)
    [block] = bodies(task.files["initial_program.py"])
    assert block.startswith("def guess(")
    assert UNUSED not in task.files["initial_program.py"]
    assert load_task(tmp_path / "task", {}).files == task.files
    first, better, wrong = await evaluate(
        task, edited(task, "0.25", "1"), edited(task, "0.25", "500")
    )
    assert (first.score, better.score) == (-0.75, 0)
    assert wrong.gate is Gate.VERIFICATION
    assert "far too high" in told(wrong)


def test_the_improved_source_runs_by_itself(tmp_path):
    source = function_source(edited(make(tmp_path, guess), "0.25", "1"))
    exec(source, scope := {"__name__": "builtins"})
    assert scope["guess"](8) == 9
    assert "EVOLVE" not in source


async def test_a_closure_is_carried_by_value_and_a_scorer_may_be_a_lambda(tmp_path):
    suffix = "!"

    def shout(word):
        return f"""{word}
        {suffix}"""

    task = make(tmp_path, shout, lambda candidate: len(candidate("hey")))
    assert (await evaluate(task))[0].score == len(shout("hey"))


async def test_a_notebook_cell_takes_the_users_own_modules_along(tmp_path, monkeypatch):
    write(tmp_path, {"my_tools.py": "from my_base import BASE\n", "my_base.py": "BASE = 5\n"})
    monkeypatch.syspath_prepend(tmp_path)
    cell = "def add(x):\n    return x + tools.BASE\n"
    monkeypatch.setitem(linecache.cache, "<cell>", (0, None, cell.splitlines(True), "<cell>"))
    scope = {"__name__": "__main__", "tools": importlib.import_module("my_tools")}
    exec(compile(cell, "<cell>", "exec"), scope)
    assert (await evaluate(make(tmp_path, scope["add"])))[0].score == -4


def counter():
    count = 0

    def step():
        nonlocal count
        count += 1

    return step


BULK = "b" * 200_000


def bulky():
    return BULK


def locked():
    return LOCK.locked()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x, "A lambda"),
        (counter(), "closure that changes count"),
        (locked, "locked uses LOCK, a lock that cannot be carried"),
        (bulky, "bulky uses BULK, which is too large"),
        (math.sqrt, "has to be a plain def"),
        (eval("(lambda: (exec('def f(): pass', s := {}), s['f'])[1])()"), "source of f cannot"),
    ],
)
def test_what_cannot_be_carried_is_refused_before_anything_is_written(tmp_path, function, message):
    with pytest.raises(InputError, match=message):
        make(tmp_path, function)
    assert not (tmp_path / "task").exists()


async def test_files_that_the_scorer_names_are_found(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "desk", {"own.txt": "2", "data/1.txt": "10"}))

    def own():
        return 0

    def score(candidate):
        return candidate() + float(np.loadtxt("own.txt") + np.loadtxt(f"data/{1}.txt"))

    task = function_task(own, score, tmp_path / "task", {}, Settings())
    [result] = await evaluate(task)
    assert result.metrics == {"score": 12}, told(result)
