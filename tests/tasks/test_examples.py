"""The language examples and the templates, as shipped."""

import json
import os
import shutil
from pathlib import Path

import pytest

import cladist
from cladist.cli.main import run
from cladist.compat.load import load_task
from cladist.core.evaluation import Gate
from tests.tasks.folders import edited, evaluate, load, told

EXAMPLES = Path(__file__).parents[2] / "examples"
TEMPLATES = ["solution", "constructor", "search", "co-evolution", "object", "callback"]


@pytest.mark.parametrize(
    ("language", "tool", "old", "better", "complaint"),
    [
        ("python", None, "value - 0.1 * weight", "value / weight", "SyntaxError"),
        ("cpp", "g++", "entry.heat - 0.2", "entry.heat - 0.001", "policy.hpp:9"),
        ("rust", "rustc", "size - 15.0", "size", "rule.rs:4"),
        ("java", "javac", "due + 2.0 * length - 10.0 *", "1.0 * length /", "Schedule.java:10"),
    ],
)
async def test_an_example_ranks_edits_and_reports_compile_errors(
    language, tool, old, better, complaint
):
    if tool and not shutil.which(tool) and "CI" not in os.environ:
        pytest.skip(f"{tool} is not installed")
    task = load_task(EXAMPLES / language, {})
    first, second, broken = await evaluate(
        task, edited(task, old, better), edited(task, old, "@ @")
    )
    assert first.correct, told(first)
    assert second.score > first.score
    assert broken.gate is Gate.VALIDATION
    assert complaint in told(broken)


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_template_runs_as_generated_without_a_model(tmp_path, capsys, template):
    folder = str(tmp_path / "new task")
    assert not run(["init", folder, "--template", template])
    capsys.readouterr()
    assert not run(["run", folder, "--max-programs", "4", "--seed", "1", "--json"])
    summary = json.loads(capsys.readouterr().out)
    assert (summary["state"], summary["programs"]) == ("COMPLETED", 4)
    assert summary["best_score"] >= summary["initial_score"] > 0


async def test_the_co_evolution_template_builds_on_the_best_points_so_far(tmp_path):
    run(["init", str(tmp_path), "--template", "co-evolution"])
    task = load_task(tmp_path, {"params": {"n": 4, "seconds": 0}})
    corners = json.dumps([[0, 0], [0, 1], [1, 0], [1, 1]]).encode()
    [alone], [helped] = await evaluate(task), await evaluate(task, carried={"points.json": corners})
    assert task.settings.evaluation.carry
    assert alone.score < helped.score == 1
    assert json.loads(helped.artifacts["points.json"]) == json.loads(corners)


def test_init_writes_nothing_where_a_file_is_in_the_way(tmp_path, capsys):
    (tmp_path / "Problem.MD").write_text("Mine.")
    assert run(["init", str(tmp_path)]) == 2
    assert "already has Problem.MD" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["Mine."]


async def test_one_reply_edits_several_of_fifty_files_in_a_large_tree(tmp_path):
    def module(number):
        steps = "".join(f"    total += {number} * 0 + {step} * 0\n" for step in range(95))
        body = f"def part():\n    total = 1  # part {number}\n{steps}    return total\n"
        return f"# EVOLVE-BLOCK-START\n{body}# EVOLVE-BLOCK-END\n"

    files = {f"parts/p{number}.py": module(number) for number in range(50)}
    files |= {f"data/{number % 100}/{number}.txt": "" for number in range(10_000)}
    files["evaluator.py"] = (
        "def score(program):\n"
        "    return sum(program.call(f'parts.p{number}:part') for number in range(50))\n"
    )
    task = load(tmp_path, files)
    assert (len(task.files), sum(text.count("\n") for text in task.files.values())) == (50, 5000)
    reply = "".join(
        f"parts/p{number}.py\n<<<<<<< SEARCH\n    total = 1  # part {number}\n=======\n"
        f"    total = 2  # part {number}\n>>>>>>> REPLACE\n"
        for number in (3, 27, 49)
    )
    first, child = await evaluate(task, cladist.apply_reply(task.files, reply))
    assert (first.score, child.score) == (50, 53)
