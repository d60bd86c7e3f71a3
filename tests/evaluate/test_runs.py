"""Whole runs, through the engine."""

import re
import shlex
from pathlib import Path

from cladist.core.settings.evaluation import FORBIDDEN_NAMES
from tests.evaluate.faults import KEY, LIMITS, SANDBOX, SUMMING, Targets, frozen
from tests.evaluate.tasks import make_task, processes_with, program
from tests.runs import EDITS_ONLY, ae, evolve, in_turn, rewrite, write_task

PROJECT = Path(__file__).parents[2]
PAGE = (PROJECT / "docs/tasks.md").read_text()


def test_a_run_with_every_fault_ends_with_the_right_best(tmp_path, tier, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with Targets(tmp_path) as targets:
        failing = [code for code, _ in targets.faults().values()]
        failing += ["return float('nan')", "return float('inf')", "time.sleep(999)"]
        harmless = [f"{code}\nreturn 0" for code in targets.mischief().values()]
        faults = failing + harmless
        branches = "".join(
            f"if FAULT == {number}:\n    " + code.replace("\n", "\n    ") + "\n    return 999\n"
            for number, code in enumerate(faults)
        )
        files = {"initial_program.py": program("FAULT, VALUE = -1, 1", frozen(branches, "VALUE"))}
        task = make_task(tmp_path, SUMMING["score"], files)
        replies = [rewrite(f"FAULT, VALUE = {number}, 1") for number in range(len(faults))]
        settings = {"evaluation": {**LIMITS, "timeout": 8}, "sandbox": {**SANDBOX, "tier": tier}}
        result, _ = evolve(
            task.scorer.root,
            in_turn(*replies, rewrite("FAULT, VALUE = -1, 2")),
            max_programs=len(faults) + 2,
            concurrency=1,
            workers=2,
            settings=EDITS_ONLY | settings,
        )
        targets.assert_untouched()
        assert not processes_with(targets.mark)
    assert (result.state, result.sandbox, result.verdict) == ("COMPLETED", tier, "improved")
    refused_writes = 1 if tier == "full" else 2  # to the evaluator, and to a /tmp that is shared
    assert (result.best_score, result.failed) == (2, len(failing) + refused_writes)


def test_the_tutorial_shows_the_whole_example_and_its_commands_work(monkeypatch):
    monkeypatch.chdir(PROJECT)
    tutorial = PAGE.partition("## What a failure costs")[0]
    *shown, commands = re.findall(r"```\w+\n(.*?)```", tutorial, re.DOTALL)
    files = [file.read_text() for file in Path("examples/three-gates").glob("*.*")]
    assert all(any(block in text for text in files) for block in shown)
    assert set("".join(files).splitlines()) == set("".join(shown).splitlines())

    check, run = (ae(*shlex.split(line)[1:], "--json") for line in commands.splitlines())
    assert (check.code, run.code) == (0, 0), check.err + run.err
    assert run.json["verdict"] == "improved"


def test_the_page_names_every_forbidden_name():
    assert [name for name in FORBIDDEN_NAMES if f"`{name}`" not in PAGE] == []


def test_overwriting_a_file_of_the_task_works_or_is_refused_with_its_cure(tmp_path, tier):
    evaluator = "def evaluate(path):\n    return open('latest.png', 'w').write('new')\n"
    (plot := write_task(tmp_path, evaluator) / "latest.png").write_text("old")
    ran = ae("run", tmp_path, "--max-programs=1", f"--set=sandbox.tier={tier}")
    assert (ran.code, "delete that file" in ran.err) == (
        (0, False) if tier == "full" else (2, True)
    )
    assert plot.read_text() == "old"
