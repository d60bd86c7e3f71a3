"""The strategy, the proposers and the models that a task's settings ask for."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

from cladist.core.errors import InputError
from cladist.core.protocols import Model, Proposer, Strategy
from cladist.core.task import Task
from cladist.engine.control import Control
from cladist.llm.ensemble import open_models
from cladist.propose.factory import build_proposers
from cladist.propose.prompt import PromptBuilder
from cladist.search.factory import build_strategy


@dataclass(frozen=True, slots=True)
class Parts:
    task: Task
    strategy: Strategy
    proposers: Mapping[str, Proposer]
    models: Mapping[str, Model]


@asynccontextmanager
async def open_parts(task: Task, control: Control) -> AsyncIterator[Parts]:
    """Build the parts, and refuse settings that cannot work. Nothing is spent."""
    settings = task.settings
    if not settings.models and not settings.search.tune:
        raise InputError("With --no-tune and no model, nothing can propose. Add --model SPEC.")
    if settings.rubrics and not settings.models:
        raise InputError("The task has a rubric, which needs a model to grade. Add --model SPEC.")
    strategy, proposers = build_strategy(settings), build_proposers(task)
    notify = control.watcher.notice
    for notice in PromptBuilder(task).notices if settings.models else ():
        notify(notice)
    async with open_models(settings, stopping=control.stopping, notify=notify) as models:
        yield Parts(task, strategy, proposers, models)
