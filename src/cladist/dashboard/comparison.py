"""Whether experiments ran the same task, by what the task is and not by its title."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from cladist.core.task import Task
from cladist.dashboard.visit import Subject
from cladist.report.words import task_parameters


def differences(subjects: Sequence[Subject]) -> list[str]:
    """Name what is not the same in these experiments, of all that gives a score its meaning."""
    aspects: dict[str, Callable[[Subject], object]] = {
        "parameters": lambda it: task_parameters(it.task),
        "objectives": lambda it: it.experiment.objective,
        "evaluators": lambda it: _evaluator(it.task),
    }
    return [
        name for name, of in aspects.items() if any(of(it) != of(subjects[0]) for it in subjects)
    ]


def _evaluator(task: Task) -> object:
    if task.checkout:
        return task.checkout.root, task.settings.repository.benchmark
    if task.scorer is None:  # only its workers have it, so the problem has to speak for it
        return task.problem, task.files
    # An adapter's script serves many tasks, and its own parameters say which.
    own = {name: it for name, it in task.settings.params.items() if name.startswith("_")}
    with suppress(OSError):
        return task.scorer.script.read_bytes(), own, task.problem
    return task.scorer.script, own, task.problem
