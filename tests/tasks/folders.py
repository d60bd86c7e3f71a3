"""Small task folders, and scoring them in the real harness."""

from cladist.compat.load import load_task
from cladist.core.evaluation import Job
from cladist.core.scoring import judge
from cladist.evaluate.harness import open_harness

BLOCK = "# EVOLVE-BLOCK-START\nVALUE = 1.5\n# EVOLVE-BLOCK-END\n"
EVALUATOR = "import cladist\n\ndef score(program):\n    return 1.0\n"


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def load(root, files, **overrides):
    return load_task(write(root, files), overrides)


def edited(task, old, new):
    assert any(old in text for text in task.files.values())
    return {path: text.replace(old, new) for path, text in task.files.items()}


async def evaluate(task, *programs, **job):
    """Return the judged evaluations of the initial program and then of the others."""
    async with open_harness(task) as harness:
        first = await harness.evaluate(Job(task.files, objective=task.settings.objective, **job))
        objective = task.choose_objective(first.metrics)
        rest = [await harness.evaluate(Job(files, objective=objective)) for files in programs]
    return [judge(evaluation, objective) for evaluation in (first, *rest)]


def told(evaluation):
    """Return all that a model would be told of an evaluation."""
    insights = (f"{insight.label}: {insight.text}" for insight in evaluation.insights)
    return "\n".join([evaluation.error or "", *insights])
