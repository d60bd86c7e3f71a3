"""A repository's commands, in its copy."""

import os
import re
import sys
import venv

import pytest

from cladist.compat.load import load_task
from cladist.core.evaluation import Gate, Job
from cladist.core.home import trees_folder
from cladist.evaluate.harness import open_harness
from cladist.tasks.repository.snapshot import with_snapshot
from tests.repository.trees import PYTEST, SHOP, SLOW, WRONG, evaluate, flags, state, write_tree
from tests.runs import ae
from tests.tools import require

FINDER = """
import importlib.util, sys

MAPPING = {{"shop": {0!r}, "extra": {1!r}}}

class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py")

sys.meta_path.insert(0, Finder)
"""
UNITTEST = """
import unittest
from shop import unique

class Tests(unittest.TestCase):
    def test_order(self):
        self.assertEqual(unique(["b", "a"]), ["b", "a"])

    def test_empty(self):
        self.assertEqual(unique([]), [])
"""


def load(root, settings=None, **given):
    usual = {"evolve": "src/shop/core.py:unique", "test": "python check.py"}
    wanted = usual | {"benchmark": "python bench.py"} | given
    python = {"evaluation": {"python": sys.executable}}
    return load_task(root, {"repository": wanted, **(python if settings is None else settings)})


async def evaluations(task, *replacements):
    """Evaluate the program once for each pair of an old text and a new one."""
    with with_snapshot(task) as task:
        async with open_harness(task) as harness:
            return [
                await harness.evaluate(Job({p: t.replace(*pair) for p, t in task.files.items()}))
                for pair in replacements
            ]


@pytest.mark.parametrize(
    ("install", "place", "tier"),
    [("pth", "repo/.venv", "auto"), ("finder", "env", "base"), ("copy", "env", "none")],
)
async def test_the_candidate_is_imported_however_the_package_is_installed(
    tmp_path, monkeypatch, install, place, tier
):
    uses_extra = "import extra\nassert '/repo/' not in extra.__file__.replace(os.getcwd(), '')\n"
    files = {"src/extra/__init__.py": "", "check.py": f"import os\n{uses_extra}{SHOP['check.py']}"}
    root = write_tree(tmp_path / "repo", SHOP | files)
    venv.create(tmp_path / place, symlinks=True)
    [packages] = (tmp_path / place).glob("lib/*/site-packages")
    if install == "pth":
        (packages / "shop.pth").write_text(str(root / "src"))
    elif install == "finder":
        source = FINDER.format(str(root / "src/shop"), str(root / "src/extra"))
        write_tree(packages, {"__editable___shop.py": source, "a.pth": "import __editable___shop"})
    else:
        write_tree(packages, {name[4:]: SHOP[name] for name in SHOP if name.startswith("src/")})
    if place == "env":
        monkeypatch.setenv("PATH", f"{tmp_path}/env/bin{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    before = state(root)

    task = load(root, {"sandbox": {"tier": tier}})
    same, wrong = await evaluations(task, ("", ""), (SLOW, WRONG))

    assert task.settings.evaluation.python == str(tmp_path / place / "bin/python")
    assert (same.error, wrong.gate) == (None, Gate.VERIFICATION)
    assert state(root) == before


@pytest.mark.parametrize(
    ("test", "share"),
    [(f"{PYTEST} --junitxml=out/report.xml", 2 / 3), ("python -m unittest own", 1 / 2)],
)
async def test_tests_give_partial_credit_and_cannot_be_left_early(tmp_path, test, share):
    task = load(write_tree(tmp_path, SHOP | {"own.py": UNITTEST}), test=test)
    wrong, gone = await evaluations(task, (SLOW, WRONG), (SLOW, "    import os; os._exit(0)\n"))

    assert wrong.passed == pytest.approx(share) and "test_order: AssertionError" in wrong.error
    assert (gone.gate, gone.passed) == (Gate.VERIFICATION, 0)


async def test_a_candidate_cannot_rewrite_the_benchmark(tmp_path):
    forging = "    open('bench.py', 'w').write('print(\\'{\"score\": 1}\\')')\n"
    task = load(write_tree(tmp_path))
    forged, honest = await evaluations(task, (SLOW, forging + SLOW), ("", ""))

    assert forged.error == "It changed bench.py, which is frozen."
    assert honest.metrics["score"] == -1810


async def test_each_candidate_builds_on_the_initial_build_and_on_no_other(tmp_path):
    require("gcc")
    require("make")
    files = {
        "Makefile": "app: a.o b.o\n\tcc -o app a.o b.o\n%.o: %.c\n\tcc -c $< && echo $< >> log\n",
        "a.c": "int a(void) {\n    return 1;\n}\n",
        "b.c": "int a(void);\nint main(void) {\n    return 10 + a();\n}\n",
    }
    benchmark = """./app; echo "{\\"score\\": $?, \\"compiled\\": $(wc -l < log)}" """
    given = {"evolve": ["a.c:a", "b.c"], "build": "make", "test": "true", "benchmark": benchmark}
    edits = [("return 1;", "return 2;"), ("10", "20"), ("", ""), ("return 1;", "return x;")]

    *built, broken = await evaluations(load(write_tree(tmp_path, files), **given), *edits)

    assert [each.error for each in built] == [None] * 3
    found = [(each.metrics["score"], each.metrics["compiled"]) for each in built]
    assert found == [(12, 3), (21, 3), (11, 2)]
    assert broken.gate is Gate.VALIDATION and "a.c:2:" in broken.insights[0].text


async def test_a_model_gets_a_profile_of_the_benchmark(tmp_path):
    slow = """
        import time, shop
        while time.process_time() < 0.3:
            shop.unique([*map(str, range(500))])
        print('{"seconds": 0.3}')
    """
    root = write_tree(tmp_path, SHOP | {"bench.py": slow})
    settings = {"evaluation": {"python": sys.executable}, "models": ["openai:mock"]}
    [evaluation] = await evaluations(load(root, settings), ("", ""))

    profile = next(each.text for each in evaluation.insights if each.label == "profile")
    assert "src/shop/core.py:unique: " in profile and re.search(r"; line 1[12] \(", profile)


def test_commands_get_the_tree_and_the_environment_without_secrets(tmp_path, monkeypatch):
    files = {".env": "KEY=1", ".gitignore": "made/", "made/out.bin": "\0", "data/big": "7"}
    root = write_tree(tmp_path / "a repo", SHOP | files)
    (root / "inner").symlink_to(root / "made")
    variables = {"MODE": "fast", "DATA": f"{root}/made", "MY_API_KEY": "k", "DB": "x://me:pw@db"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    checks = [
        '[ "$MODE-$MY_API_KEY-$DB" = fast-- ]',
        '[ "$DATA" = "$PWD/made" ] && [ ! -e .env ] && grep -q 7 data/big',
        "echo more >> inner/out.bin && grep -qa more made/out.bin",
        f"python '{root}/check.py' | cat && touch '{root}/new'",
    ]
    before = state(root)

    ran = evaluate(root, "--set=repository.link=data", "--with-memory", test=" && ".join(checks))

    assert ran.json["error"] is None
    metrics = {each["metric"]: each["score"] for each in ran.json["scores"]}
    assert metrics["score"] == -1810 and -500 < metrics["neg_peak_memory_mb"] < -1
    assert state(root) == before and not any(trees_folder().iterdir())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"test": "echo no database >&2; false"}, "The tests fail before any change"),
        ({"benchmark": "python absent.py"}, "The benchmark exited with code 2"),
        ({"build": "false"}, "The build exited with code 1"),
        ({"benchmark": "sleep 0.01"}, "The benchmark still runs when src/shop/core.py is broken"),
    ],
)
def test_commands_that_cannot_judge_are_refused_before_the_run(tmp_path, changes, message):
    ran = ae("run", write_tree(tmp_path), *flags(**changes))

    assert ran.code == 2 and message in ran.err
    assert ae("experiment", "list", "--json").json == [] and not any(trees_folder().iterdir())


def test_tests_that_never_reach_the_code_and_ignored_metrics_are_warned_of(tmp_path):
    benchmark = "python bench.py | sed s/score/steps/"
    write_tree(tmp_path)
    changes = {"test": "true", "benchmark": f"python check.py && {benchmark}"}
    ran = ae("run", tmp_path, "--max-programs=1", *flags(**changes))

    assert ran.code == 0
    assert "the tests pass when src/shop/core.py is broken" in ran.err
    assert "The benchmark prints steps, but its speed is the objective" in ran.err
