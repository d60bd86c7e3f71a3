"""Small tasks for the harness's tests."""

import asyncio
import os
import shutil
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import pytest

from cladist.core.evaluation import Job
from cladist.core.settings import Settings
from cladist.core.task import Scorer, Task
from cladist.evaluate.harness import open_harness

SCORE = "def score(program):\n    return program.call('f')\n"
EVALUATE = "import runpy\ndef evaluate(path):\n    return runpy.run_path(path)['f']()\n"


def program(block="def f(): return 1", frozen=""):
    return f"# EVOLVE-BLOCK-START\n{dedent(block)}\n# EVOLVE-BLOCK-END\n{dedent(frozen)}\n"


def make_task(folder, evaluator=SCORE, files=None, beside=None, **settings):
    root = folder / "task"
    files = files or {"main.py": program()}
    for name, text in {**files, **(beside or {}), "evaluator.py": dedent(evaluator)}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return Task(
        name="test",
        files=files,
        scorer=Scorer(root=root, script=root / "evaluator.py"),
        settings=Settings.model_validate(settings),
    )


def job(block="def f(): return 1", frozen="", **fields):
    return Job({"main.py": program(block, frozen)}, **fields)


async def evaluate_once(task, candidate=None):
    async with open_harness(task) as harness:
        return await harness.evaluate(candidate or Job(task.files))


def told(evaluation):
    return "\n".join(f"{insight.label}: {insight.text}" for insight in evaluation.insights)


def need(tool):
    """Return a system tool's path. Where it is missing, skip, or in CI fail."""
    if found := shutil.which(tool):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{tool} is not installed")


def processes_with(mark):
    """Return the processes that have this text in their command line or environment."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if any(mark.encode() in (entry / name).read_bytes() for name in ("cmdline", "environ")):
                found.append(int(entry.name))
    return found


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.05)
