import importlib
import random
import shutil
import tomllib
from pathlib import Path

import pytest

import cladist
from cladist.plugins import Plan, Proposal, check_proposer, check_strategy
from cladist.search.factory import build_strategy
from tests.runs import PROGRAM, ae, ae_process, counting, stored, wait_until, write_task

EXAMPLE = Path(__file__).parents[2] / "examples/plugin"


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """The example package, laid out outside the checkout as an installer would."""
    (info := tmp_path / "site/example_plugin-1.0.dist-info").mkdir(parents=True)
    groups = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    lines = [f"[{it}]\n{name} = {to}\n" for it, own in groups.items() for name, to in own.items()]
    (info / "entry_points.txt").write_text("".join(lines))
    (info / "METADATA").write_text("Name: example-plugin\nVersion: 1.0\n")
    shutil.copy(EXAMPLE / "example_plugin.py", info.parent)
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.setenv("PYTHONPATH", str(info.parent))
    return importlib.import_module("example_plugin")


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path / "task", program=PROGRAM.replace("= 1", "= 1.5"))


def test_the_example_and_our_baseline_keep_the_contract(plugin):
    check_strategy(plugin.Tournament)
    check_proposer(plugin.Nudge)
    check_strategy(lambda it: build_strategy(it.updated({"search": {"strategy": "greedy"}}, "")))


@pytest.mark.parametrize(
    ("select", "rule"),
    [
        (lambda self, rng, room: Plan("edit", 0, model="mine"), "capacity"),
        (lambda self, rng, room: Plan("mutate", 77), "outcomes it has seen"),
        (lambda self, rng, room: None, "must select a plan"),
        (
            lambda self, rng, room: (
                Plan("mutate", 0, island=random.randrange(10**9)) if room.can_mutate else None
            ),
            "draw only from the generator",
        ),
    ],
)
def test_the_contract_names_the_rule_that_a_strategy_breaks(plugin, select, rule):
    with pytest.raises(AssertionError, match=rule):
        check_strategy(type("Wrong", (plugin.Tournament,), {"select": select}))


class Appending:
    async def propose(self, brief, ask, rng):
        return Proposal({path: f"{it}x = 1\n" for path, it in brief.parent.files.items()}, "")


def test_a_proposer_cannot_change_frozen_text(task):
    with pytest.raises(AssertionError, match="only the evolve blocks"):
        check_proposer(lambda _: Appending())
    result = cladist.evolve(task, proposer=Appending(), tune=False, callback=lambda it: it.rejected)
    assert (result.programs, result.rejected > 0) == (1, True)


def test_objects_are_passed_and_must_be_passed_again_to_resume(plugin, task):
    parts = {"strategy": plugin.Tournament(None), "model": counting()}
    assert cladist.evolve(task, name="x", max_programs=4, **parts).best_score == 4
    assert "passed as an object" in ae("experiment", "resume", "x").err
    parts["strategy"] = plugin.Tournament(None)
    assert cladist.resume("x", max_programs=5, **parts).best_score == 5


def test_an_installed_plugin_runs_in_compare_and_resumes_after_a_kill(plugin, task):
    flags = ["--set=search.proposer=nudge", "--no-tune", "--json"]
    variants = ["--variant=tournament", "--variant=greedy", "--seeds=1", "--max-programs=8"]
    runs = ae("compare", task, *variants, *flags).json["runs"]
    assert [(it["variant"], it["programs"]) for it in runs] == [("tournament", 8), ("greedy", 8)]

    flags += ["--set=search.strategy=tournament", "--name=x", "--max-programs=100000"]
    with ae_process("run", task, *flags):
        wait_until(lambda: len(ae("program", "list", "x", "--json").out) > 10_000)
    with stored("x") as records:
        limit = records.experiment().attempts + 10
    summary = ae("experiment", "resume", "x", f"--max-programs={limit}", "--json").json
    assert (summary["programs"], summary["verdict"]) == (limit, "improved")


def test_an_unknown_name_is_refused_with_those_that_exist(plugin, task):
    ran = ae("run", task, "--set=search.strategy=annealing")
    assert (ran.code, "random, tournament" in ran.err) == (2, True)
