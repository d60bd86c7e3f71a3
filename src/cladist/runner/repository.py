"""Makes sure, before anything is spent, that the task judges the candidate and nothing else."""

import os
from pathlib import Path

from cladist.core import statistics
from cladist.core.errors import InputError
from cladist.core.evaluation import Evaluation, Gate, Job, Purpose
from cladist.core.protocols import Evaluator
from cladist.core.settings.repository import SPEED
from cladist.core.task import Task
from cladist.evaluate.child.messages import TESTED_SEEDS
from cladist.evaluate.harness import Harness
from cladist.runner.initial import evaluator_warnings
from cladist.worker.backend import Backend

_SHOWN = 5
_LONG_S = 20
# It fails as Python runs it, and does not compile in any other language.
_BROKEN = 'raise RuntimeError("This file was broken on purpose, to see that it is used.")\n'
_CAUSES = (
    "If the code has to be compiled, add --build COMMAND. If it is Python, the command may be "
    "importing an installed copy: do not run Python with -I or -E, or replace PYTHONPATH in a "
    "script."
)


async def vet_commands(task: Task, evaluator: Evaluator, first: Evaluation) -> list[str]:
    """Return warnings, or raise ``InputError``. ``first`` is the initial program's evaluation."""
    warnings = await _vet_repository(task, evaluator, first) if task.checkout else []
    if isinstance(evaluator, Backend) and evaluator.has_holdout and first.correct:
        await _vet_holdout(task, evaluator)
    harness = evaluator.evaluator if isinstance(evaluator, Backend) else evaluator
    if isinstance(harness, Harness):
        await _vet_confinement(task, harness, first)
    return [*warnings, *evaluator_warnings(first)]


async def _vet_holdout(task: Task, evaluator: Evaluator) -> None:
    objective = task.settings.objective
    held = await evaluator.evaluate(Job(task.files, Purpose.HOLDOUT, 1, objective))
    if not held.correct:
        cure = (
            "Mend the command of --holdout."
            if task.checkout
            else "Mend holdout() in the evaluator."
        )
        raise InputError(
            "The initial program fails on the held-out inputs, so no gain could be confirmed. "
            f"{held.error}{_details(held)}\n\n{cure}"
        )


async def _vet_confinement(task: Task, harness: Harness, first: Evaluation) -> None:
    """Refuse a task whose score the sandbox has changed, even if it swallowed the error."""
    refused = harness.refusals()[:_SHOWN]
    if not any(first.metrics.values()):
        refused += [f"something. {it.text}" for it in first.insights if it.label == "sandbox"]
    if refused and first.correct:
        raise InputError(
            "The initial program does not run as it does in your shell, so nothing was started."
            + "".join(f"\nThe sandbox kept it from {text}" for text in refused)
        )
    assert task.scorer
    for path in map(Path, await harness.held_out_files()):
        name = os.path.relpath(path, task.scorer.root.resolve())
        if name in task.context:
            raise InputError(
                f"{name} is read only by holdout(), so no prompt may show it. "
                "Take it out of program.context."
            )


def _details(evaluation: Evaluation) -> str:
    return "".join(f"\n\n[{each.label}]\n{each.text}" for each in evaluation.insights)


async def _survey(task: Task, evaluator: Evaluator) -> list[str]:
    """Say what programs will be compared on. Refuse if nothing would tell a wrong one."""
    survey = await evaluator.evaluate(Job(task.files, Purpose.AUDIT))
    if survey.gate is Gate.VERIFICATION:
        raise InputError(f"Nothing was started. {survey.error}")
    if survey.check:
        return [survey.check]
    if task.settings.repository.test:
        return [
            "WARNING: the benchmark gives no answer to compare, so only the tests check a program."
        ]
    raise InputError(
        "Nothing could tell a wrong program from a right one, so nothing was started: no call of "
        "the code returns a steady result, and the benchmark prints and writes none. Add --test "
        "COMMAND, or have the benchmark print its answer."
    )


async def _smallest_gain(evaluator: Evaluator, task: Task, first: Evaluation) -> list[str]:
    """Say how small a gain this machine can show, from a few timings of the initial program."""
    if SPEED not in first.metrics:
        return []
    job = Job(task.files, Purpose.REPEAT, TESTED_SEEDS)
    more = [await evaluator.evaluate(job) for _ in range(2 if first.duration_s < _LONG_S else 1)]
    speeds = [speed for each in (first, *more) if (speed := each.metrics.get(SPEED))]
    noise = statistics.spread(speeds) / statistics.mean(speeds)
    least = max(statistics.least_rise(noise), 0.001)
    return [
        f"Over {len(speeds)} measurements its time varies by {noise:.1%}, so the smallest gain "
        f"that this machine can show is about {least:.1%}."
    ]


async def _vet_repository(task: Task, evaluator: Evaluator, first: Evaluation) -> list[str]:
    if first.gate is Gate.VERIFICATION:
        raise InputError(
            f"The tests fail before any change, so nothing was started. {first.error}"
            f"{_details(first)}\n\nMend the tests that fail, or leave them out of --test."
        )
    assert task.checkout
    if unused := task.checkout.manifest.unused:
        raise InputError(
            f"No command builds or runs {', '.join(unused)}, so no change to it could be measured. "
            f"{_CAUSES} Or leave it out of --evolve."
        )
    names, broken = ", ".join(task.files), dict.fromkeys(task.files, _BROKEN)
    tested = await evaluator.evaluate(Job(broken))
    timed = tested
    if tested.gate is Gate.VERIFICATION:
        timed = await evaluator.evaluate(Job(broken, Purpose.REPEAT, TESTED_SEEDS))
    if timed.correct:
        raise InputError(f"The benchmark still runs when {names} is broken. {_CAUSES}")
    warnings = await _survey(task, evaluator)
    if tested.gate is Gate.EVALUATION and task.settings.repository.test:
        warnings.append(f"WARNING: the tests pass when {names} is broken, so they check nothing.")
    timed_only = task.choose_objective(first.metrics) == SPEED
    printed = {it for it in first.metrics if not it.startswith((SPEED, "neg_peak_memory_mb"))}
    if printed and timed_only and not task.settings.objective:
        warnings.append(
            f"The benchmark prints {', '.join(sorted(printed))}, but its speed is the objective. "
            "To maximise a printed metric, add --objective METRIC."
        )
    return [*warnings, *await _smallest_gain(evaluator, task, first)]
