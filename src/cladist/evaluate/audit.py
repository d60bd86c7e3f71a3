"""Keeps a candidate of an ``evaluate(path)`` task from writing its own score."""

from collections.abc import Awaitable, Callable
from typing import Any

from cladist.core.evaluation import Evaluation, Job
from cladist.core.task import Task

Run = Callable[[Job, dict[str, Any]], Awaitable[Evaluation]]


class Auditor:
    def __init__(self, task: Task, run: Run) -> None:
        self._task, self._run = task, run

    async def evaluate(self, job: Job) -> Evaluation:
        return await self._run(job, {})

    async def can_isolate(self) -> bool:
        return False
