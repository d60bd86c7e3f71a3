"""``ae check``."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict

from cladist.cli import output
from cladist.cli.context import context
from cladist.cli.options import (
    BudgetFlags,
    EvaluationFlags,
    ModelFlags,
    RepositoryFlags,
    TaskFlags,
    TaskName,
    task_from,
)
from cladist.core.task import Task
from cladist.report.words import counted
from cladist.runner.check import Finding, check_task
from cladist.tasks.repository.snapshot import with_snapshot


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
        for notice in loaded.notices:
            output.note(notice)
        findings = asyncio.run(_findings(loaded))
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
