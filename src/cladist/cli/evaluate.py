"""``ae program evaluate``, for a task or for a lone evaluator script."""

import asyncio
from typing import Annotated

from cyclopts import Parameter

from cladist.cli import output
from cladist.cli.describe import insights_text
from cladist.cli.options import (
    EvaluationFlags,
    RepositoryFlags,
    TaskFlags,
    changes,
    task_from,
)
from cladist.cli.sources import open_catalog
from cladist.client.bodies import files_of
from cladist.compat.flags import ScriptFlags, check_backend, program_reference
from cladist.compat.lone_script import SCRIPT_SETTINGS, script_task, with_script
from cladist.core.errors import InputError
from cladist.core.evaluation import Evaluation, Job
from cladist.core.home import user_settings
from cladist.core.settings import merge
from cladist.core.task import Task
from cladist.report.words import number
from cladist.runner.initial import judged_alone, open_evaluator
from cladist.tasks.config import with_options
from cladist.tasks.repository.snapshot import with_snapshot
from cladist.wire.resources import insight_list, insights_of, score_list, scores_of


def evaluate(
    task: Annotated[str | None, Parameter(help="A folder, or a built-in problem.")] = None,
    /,
    *,
    script: ScriptFlags | None = None,
    about: TaskFlags | None = None,
    repository: RepositoryFlags | None = None,
    evaluation: EvaluationFlags | None = None,
) -> int:
    """Score a task's initial program. The exit code is 1 if it fails a gate."""
    script = script or ScriptFlags()
    evaluator, program, program_name = script.evaluator, script.program, script.program_name
    check_backend(script.backend)
    if script.work_dir:
        output.note("--work-dir is not used: each evaluation has a new folder in the sandbox.")
    if task and not (evaluator or program or program_name):
        with with_snapshot(task_from(task, about, repository, evaluation)) as loaded:
            return _report(loaded)
    wanted = merge(SCRIPT_SETTINGS, changes(about, evaluation))
    if evaluator and program and not (task or program_name):
        loaded = script_task(evaluator, program, wanted, user_settings())
    elif evaluator and program_name and not (task or program):
        with open_catalog() as catalog:
            files = files_of(catalog.program(program_reference(program_name, script.experiment)))
        bare = Task(name=program_name, files=files, settings=with_options(user_settings(), wanted))
        loaded = with_script(bare, evaluator)
    else:
        raise InputError(
            "Give a TASK, or --evaluator with one of --program-file, --program-dir and "
            "--program-name."
        )
    return _report(loaded)


def _report(task: Task) -> int:
    measured = asyncio.run(_evaluate(task))
    result, objective = judged_alone(task, measured), task.choose_objective(measured.metrics)
    if measured.correct and objective not in measured.metrics and not result.correct:
        raise InputError(str(result.error))
    scores, insights = scores_of(result, objective), insight_list(insights_of(result))
    lines = [f"{name} = {number(value)}" for name, value in scores.items()]
    if not result.correct:
        lines.insert(0, f"Failed {result.gate}: {result.error}")
    printed = {insight.label: insight.text for insight in result.insights}
    value = {
        "success": result.correct,
        "score": result.score,
        "scores": score_list(scores),
        "gate": result.gate,
        "error": result.error,
        "insights": insights,
        "passed": result.passed,
        "penalty": 0.0 if result.correct else result.score,
        "timings_s": dict(result.timings_s),
        **{name: printed.get(name, "") for name in ("stdout", "stderr")},
    }
    output.result(value, "\n\n".join(filter(None, ["\n".join(lines), insights_text(insights)])))
    return 0 if result.correct else 1


async def _evaluate(task: Task) -> Evaluation:
    async with open_evaluator(task, output.note) as backend:
        return await backend.evaluate(Job(task.files, objective=task.settings.objective))
