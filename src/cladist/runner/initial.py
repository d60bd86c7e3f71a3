"""Opens a task's evaluator, and scores the initial program before anything is stored."""

import re
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from cladist.core.errors import InputError
from cladist.core.evaluation import Evaluation, Gate, Job
from cladist.core.protocols import Evaluator
from cladist.core.scoring import judge
from cladist.core.task import Task
from cladist.evaluate.child.results import WARNING
from cladist.worker.backend import Backend, open_backend

NO_SANDBOX = (
    "WARNING: there is NO SANDBOX. Candidates can read and change your files and use the network. "
    "See docs/sandbox.md."
)


@asynccontextmanager
async def open_evaluator(
    task: Task, notify: Callable[[str], object], private: Sequence[Path] = ()
) -> AsyncIterator[Backend]:
    """Load the task's evaluator, and tell the user how it was read and whether it is confined."""
    for text in task.notices:
        notify(text)
    async with open_backend(task, private, notify) as backend:
        if backend.sandbox == "none":
            notify(NO_SANDBOX)
        yield backend


def evaluator_warnings(evaluation: Evaluation) -> list[str]:
    return [insight.text for insight in evaluation.insights if insight.label == WARNING]


async def first_evaluation(task: Task, evaluator: Evaluator) -> Evaluation:
    """Evaluate the initial program, and refuse the task if it cannot be scored at all."""
    evaluation = await evaluator.evaluate(Job(task.files, objective=task.settings.objective))
    judged = judged_alone(task, evaluation)
    if judged.gate in (Gate.VALIDATION, Gate.EVALUATION):
        details = "".join(
            f"\n\n[{insight.label}]\n{insight.text}"
            for insight in judged.insights
            if insight.text != judged.error
        )
        raise InputError(
            f"The initial program cannot be scored, so nothing was started. {judged.error}{details}"
            f"{_cure(task, judged)}"
        )
    return evaluation


def _cure(task: Task, evaluation: Evaluation) -> str:
    """Return the cure, as a paragraph, if the failure is a common one of a new task."""
    python = task.settings.evaluation.python or sys.executable
    cures = {
        r"No module named": (
            f"Install the package for {python}, or name another Python with --python PATH."
        ),
        r"'Candidate' object has no attribute": (
            'Call a function of the program with program.call("NAME", ...).'
        ),
        r"'str' object has no attribute '(call|params|save)'": (
            "evaluate(path) is given a path. To be given the program, name it score(program)."
        ),
        r'evaluator\.py", line .*(\n.*)*Read-only file system': (
            'To keep a result with its program, use program.save("NAME", data).'
        ),
        r"Permission denied: '[^/']": (
            "If the evaluator overwrites a file that is in the task's folder, delete that file. "
            "Only the full tier allows that, and `ae check` says how to get it."
        ),
        r'evaluator\.py", line .*\nKeyError: ': (
            "If that is a parameter, give it with --param NAME=VALUE, "
            "or under [params] in cladist.toml."
        ),
    }
    if "objective" in task.settings.params:
        cures["no clear objective"] = (
            "In cladist.toml, move `objective` above [params]. Below it, it is a parameter."
        )
    text = "\n".join([evaluation.error or "", *(insight.text for insight in evaluation.insights)])
    return next((f"\n\n{cure}" for sign, cure in cures.items() if re.search(sign, text)), "")


def judged_alone(task: Task, evaluation: Evaluation) -> Evaluation:
    """Judge an evaluation outside any run, where no model has graded the program."""
    objective = task.choose_objective(evaluation.metrics)
    if any(rubric.name == objective for rubric in task.settings.rubrics):
        objective = next(iter(evaluation.metrics), None)
    return judge(evaluation, objective, task.settings.evaluation.penalty)
