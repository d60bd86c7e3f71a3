"""``ae check`` and ``ae program evaluate``: a task, without a run."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict

from cladist.api.check import Finding, check_task
from cladist.api.runs import NO_SANDBOX, judged_alone
from cladist.cli import output
from cladist.cli.context import context
from cladist.cli.describe import insights_text
from cladist.cli.options import (
    BudgetFlags,
    EvaluationFlags,
    ModelFlags,
    RepositoryFlags,
    TaskFlags,
    TaskName,
    task_from,
)
from cladist.core.errors import InputError
from cladist.core.evaluation import Evaluation, Job
from cladist.core.task import Task
from cladist.report.words import counted, number
from cladist.tasks.repository.snapshot import with_snapshot
from cladist.wire.resources import insight_list, insights_of, score_list, scores_of
from cladist.worker.site import open_site


def check(
    task: TaskName,
    /,
    *,
    about: TaskFlags | None = None,
    repository: RepositoryFlags | None = None,
    models: ModelFlags | None = None,
    budget: BudgetFlags | None = None,
    evaluation: EvaluationFlags | None = None,
) -> int:
    """Try a task before a run. Each model is sent one greeting, to see that its key works."""
    with with_snapshot(task_from(task, about, repository, models, budget, evaluation)) as loaded:
        findings = asyncio.run(_findings(_noted(loaded)))
    ready, advice = all(each.level != "error" for each in findings), _advice(findings)
    output.result(
        {"ok": ready, "checks": list(map(asdict, findings)), "advice": advice}, f"\n{advice}"
    )
    return 0 if ready else 1


async def _findings(task: Task) -> list[Finding]:
    findings = []
    async for finding in check_task(task):
        findings.append(finding)
        if not context.json:
            output.result(None, f"{finding.level:8}{finding.check:17}{finding.text}")
    return findings


def _advice(findings: Sequence[Finding]) -> str:
    if errors := [each.check for each in findings if each.level == "error"]:
        return f"Do not run yet. First mend: {', '.join(errors)}."
    warnings = sum(each.level == "warning" for each in findings)
    caveat = f", once you have read the {counted(warnings, 'warning')}" if warnings else ""
    return f"Ready to run{caveat}. Give `ae run` the same arguments."


def evaluate(
    task: TaskName,
    /,
    *,
    about: TaskFlags | None = None,
    repository: RepositoryFlags | None = None,
    evaluation: EvaluationFlags | None = None,
) -> int:
    """Score a task's initial program. The exit code is 1 if it fails a gate."""
    with with_snapshot(task_from(task, about, repository, evaluation)) as loaded:
        return report_evaluation(_noted(loaded))


def report_evaluation(task: Task) -> int:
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
    async with open_site(task, notify=output.note) as site:
        if site.sandbox == "none":
            output.note(NO_SANDBOX)
        return await site.evaluate(Job(task.files, objective=task.settings.objective))


def _noted(task: Task) -> Task:
    for notice in task.notices:
        output.note(notice)
    return task
