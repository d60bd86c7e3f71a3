"""Small tasks for the harness's tests."""

from textwrap import dedent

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
