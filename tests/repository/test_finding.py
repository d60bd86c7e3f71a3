"""From one benchmark command to a branch."""

import os
import sys
from pathlib import Path

import pytest

from cladist.core.evaluation import Job
from cladist.evaluate.harness import open_harness
from cladist.source.editable import is_source, objections, read_copy
from cladist.source.working_copy import program_from
from cladist.tasks.repository.profiling import _target_of
from cladist.tasks.repository.snapshot import with_snapshot
from cladist.tasks.repository.spans import spans_of
from cladist.wire.runs import for_server
from tests.repository.test_commands import load
from tests.repository.trees import edit, git, write_tree
from tests.runs import SERIAL, ae, evolve, in_turn
from tests.tools import require

FIRST, SECOND = "    pay(30)\n", "    pay(10)\n"
WORK = f"""\
from .cost import pay


def first(n):
{FIRST}    return n + 1


def second(n):
{SECOND}    return n + 2
"""
# It counts its own cost, so that no verdict here depends on how busy the machine is.
PROJECT = {
    "pyproject.toml": "[tool.ruff]\n",
    "pkg/__init__.py": "",
    "pkg/work.py": WORK,
    "pkg/cost.py": "import time\n\nPAID = [1]\n\n\ndef pay(n):\n    PAID[0] += n\n    time.sleep(n / 300)\n",  # noqa: E501
    "pkg/idle.py": "def idle():\n    return 1\n",
    "helpers.py": "",
    "check.py": "import helpers, pkg.work\n",
    "bench.py": "from pkg import cost, work\nwork.first(1), work.second(2)\n"
    "print('{\"score\": %f}' % (1 / cost.PAID[0]))\n",
}


def commit(root):
    git(root, "init", "-q")
    git(root, "config", "user.name", "A")
    git(root, "config", "user.email", "a@example.com")
    git(root, "add", ".")
    git(root, "commit", "-qm", "Commit")
    return root


def test_profile_names_functions_and_lines_also_from_a_subfolder(tmp_path):
    root = commit(write_tree(tmp_path, PROJECT))
    found = ae("profile", root / "pkg", "--benchmark", "python ../bench.py", "--json").json
    top, caller, *_ = found["targets"]
    assert top["target"] == "pkg/cost.py:pay" and top["share"] > 0.5
    assert top["lines"][0]["line"] == 8 and caller["target"] == "pkg/work.py:first"


def test_a_benchmark_that_runs_no_other_code_is_refused(tmp_path):
    run = ae("run", write_tree(tmp_path, PROJECT), "--benchmark", "python helpers.py")
    assert run.code == 2 and "--evolve PATH:FUNCTION" in run.err


def test_one_command_gives_a_formatted_branch_with_a_commit_for_each_gain(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    require("ruff")
    root = commit(write_tree(tmp_path, PROJECT))
    untidy = ("from .cost import pay\n", "import os\nfrom .cost import pay\n")
    reply = edit(untidy, (FIRST, "    pay( 3 )\n"), (SECOND, "    pay(1)\n"))
    options = {"benchmark": "python bench.py", "python": sys.executable, "max_calls": 1}
    result, server = evolve(root, in_turn(reply), name="it", **options | SERIAL)
    assert result.verdict == "improved" and "pkg/cost.py:pay" in str(server.requests)

    (root / "pkg/work.py").write_text(f"{WORK}\n\nLATER = 1\n")
    commit(root)
    assert len(ae("results", "apply", "it", "--branch", "fast", "--json").json["commits"]) == 2
    assert (root / "pkg/work.py").read_text().count(FIRST) == 1
    log = git(root, "log", "fast", "--format=%B", capture_output=True, text=True).stdout
    assert "Improve first" in log and "score goes from 0.02439 to 0.071429" in log
    again = ("--benchmark", "python bench.py", "--start-from", "it", "--max-programs", "2")
    assert ae("run", root, *again, "--json").json["best_score"] == pytest.approx(0.2)
    git(root, "checkout", "-q", "fast")
    wanted = WORK.replace("(30)", "(3)").replace("(10)", "(1)")
    assert (root / "pkg/work.py").read_text() == f"{wanted}\n\nLATER = 1\n"
    assert ae("results", "apply", "it", "--branch", "fast").code == 2


async def test_an_agent_may_change_and_add_source_and_nothing_else(tmp_path):
    root = write_tree(tmp_path, PROJECT)
    with with_snapshot(load(root, evolve=None, test="python check.py")) as task:
        frozen = ["bench.py", "helpers.py", "conftest.py", "pkg/conftest.py", "pyproject.toml"]
        frozen += ["json.py", "sitecustomize.py", "tests/more.py", ".github/ci.py", "setup.py"]
        changes = {
            "pkg/work.py": f"import json, conftest\nfrom . import quick\n{WORK}",
            "pkg/quick.py": "from .idle import idle\n\nassert idle() == 2\n",
            "pkg/idle.py": "def idle():\n    return 2\n",
        }
        saved = task.as_saved(task.files) | dict.fromkeys([*frozen, "scratch.py"], "X = 1\n")
        files = program_from(task.files, saved | changes, task)
        before, after = task.as_saved_pair(task.files, files)
        assert {path: it for path, it in after.items() if it != before.get(path)} == changes
        assert before["pkg/idle.py"] == PROJECT["pkg/idle.py"] and "pkg/quick.py" not in before
        assert program_from(task.files, saved | changes, for_server(task)) == files
        copy = write_tree(tmp_path.with_name(f"{tmp_path.name}-copy"), PROJECT | saved | changes)
        assert read_copy(task, copy, task.files) == after
        assert [*objections(task, files)] == [
            "pkg/work.py imports conftest, which the repository does not depend on."
        ]
        files["pkg/work.py"] = files["pkg/work.py"].replace("import json, conftest\n", "")
        async with open_harness(task) as harness:
            assert (await harness.evaluate(Job(files))).correct
            for path in frozen:
                assert "frozen" in (await harness.evaluate(Job(files | {path: "X = 1\n"}))).error


def test_tests_benchmarks_and_builds_are_known_in_every_language():
    frozen = """tests/helpers.py a/SortTest.java src/test/java/A.java a_test.go a.spec.ts build.rs
        benches/a.rs bench_sort.c sort_benchmark.cc vite.config.js __tests__/a.js CMakeLists.txt
        Cargo.toml Makefile .github/workflows/ci.yml pkg/test_utils.py noxfile.py"""
    assert not any(map(is_source, frozen.split()))
    assert all(map(is_source, ["src/lib.rs", "a/contest.py", "pkg/build.py", "a.pyx", "latest.go"]))


CYTHON = """\
cimport cython

cdef extern from "math.h":
    double sqrt(double)

@cython.boundscheck(False)
cpdef double total(double[:] xs,
        int n) noexcept:
    '''def fake(): pass'''
    return 0

cdef class Heap:
    cdef inline (int, int) top(self):
        return 1, 2
"""


def test_cython_functions_and_native_symbols_are_found():
    assert spans_of("a.pyx", CYTHON, ["total", "top"]) == [(0, 1), (5, 10), (12, 14)]
    texts = {"a.pyx": CYTHON, "b.rs": "fn sum<T>(a: T) {\n}\n", "c.go": "func (t *T) Get() {\n}\n"}
    symbols = {
        "__pyx_f_3pkg_1a_total": "a.pyx:total",
        "b::sum<f64>::h0123456789abcdef": "b.rs:sum",
        "example.com/c.(*T[go.shape.int]).Get": "c.go:Get",
        "malloc": None,
    }
    assert {symbol: _target_of(symbol, texts) for symbol in symbols} == symbols


def test_a_loop_that_ends_in_a_condition_counts_for_its_function(tmp_path):
    loop = "def loop(items):\n    for x in items:\n        if x not in items:\n            x += 1\n"
    files = {"lib.py": loop, "bench.py": "import lib\nlib.loop(list(range(3000)))"}
    found = ae("profile", write_tree(tmp_path, files), "--benchmark", "python bench.py", "--json")
    assert found.json["targets"][0]["target"] == "lib.py:loop"


@pytest.mark.parametrize(
    ("start", "command"),
    [
        ("sys.path.insert(0, os.path.dirname(__file__) + '/../src')", "python bench/run.py"),
        ("", "PYTHONPATH=src python bench/run.py"),
    ],
)
def test_code_is_found_however_the_benchmark_reaches_it(tmp_path, start, command):
    files = {
        "src/lib.py": "def loop(n):\n    while n:\n        n -= 1\n",
        "bench/run.py": f"import os, sys\n{start}\nimport lib\nlib.loop(2_000_000)",
    }
    found = ae("profile", write_tree(tmp_path, files), "--benchmark", command, "--json")
    assert found.json["targets"][0]["target"] == "src/lib.py:loop"
