"""Makes sure, before anything is spent, that a repository's commands judge the candidate."""

from cladist.core.errors import InputError
from cladist.core.evaluation import Evaluation, Gate, Job, Purpose
from cladist.core.protocols import Evaluator
from cladist.core.settings.repository import SPEED
from cladist.core.task import Task
from cladist.evaluate.child.messages import TESTED_SEEDS

# It fails as Python runs it, and does not compile in any other language.
_BROKEN = 'raise RuntimeError("This file was broken on purpose, to see that it is used.")\n'
_CAUSES = (
    "If the code has to be compiled, add --build COMMAND. If it is Python, the command may be "
    "importing an installed copy: do not set PYTHONPATH in it, or run Python with -I or -E."
)


async def vet_commands(task: Task, evaluator: Evaluator, first: Evaluation) -> list[str]:
    """Return warnings, or raise ``InputError``. ``first`` is the initial program's evaluation."""
    if task.checkout is None:
        return []
    if first.gate is Gate.VERIFICATION:
        details = "".join(f"\n\n[{each.label}]\n{each.text}" for each in first.insights)
        raise InputError(
            f"The tests fail before any change, so nothing was started. {first.error}{details}\n\n"
            "Mend the tests that fail, or leave them out of --test."
        )
    names, broken = ", ".join(task.files), dict.fromkeys(task.files, _BROKEN)
    tested = await evaluator.evaluate(Job(broken))
    timed = tested
    if tested.gate is Gate.VERIFICATION:
        timed = await evaluator.evaluate(Job(broken, Purpose.REPEAT, TESTED_SEEDS))
    if timed.correct:
        raise InputError(f"The benchmark still runs when {names} is broken. {_CAUSES}")
    warnings = []
    if tested.gate is Gate.EVALUATION:
        warnings.append(f"WARNING: the tests pass when {names} is broken, so they check nothing.")
    timed_only = task.choose_objective(first.metrics) == SPEED
    printed = first.metrics.keys() - {SPEED, "neg_peak_memory_mb"}
    if printed and timed_only and not task.settings.objective:
        warnings.append(
            f"The benchmark prints {', '.join(sorted(printed))}, but its speed is the objective. "
            "To maximise a printed metric, add --objective METRIC."
        )
    return warnings
