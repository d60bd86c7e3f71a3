"""The strategy, the proposers and the models that a task's settings ask for."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from cladist.core.errors import InputError
from cladist.core.protocols import Model, Proposer, Strategy
from cladist.core.settings.models import ModelSpec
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
    cap_usd: float | None = None
    """The most that the experiment's project may spend, on a server."""
    idle_s: float | None = None
    """How long a server waits for an evaluation."""

    def for_run(self, task: Task, workers: int) -> "Parts":
        """Build the search anew, once the task has been tried and its workers are known."""
        strategy = build_strategy(task.settings.model_copy(update={"workers": workers}))
        return replace(self, task=task, strategy=strategy, proposers=build_proposers(task))


@asynccontextmanager
async def open_parts(task: Task, control: Control) -> AsyncIterator[Parts]:
    """Build the parts, and refuse settings that cannot work. Nothing is spent."""
    for notice in check_search(task):
        control.watcher.notice(notice)
    settings, notify = task.settings, control.report_wait
    for notice in unlimited_notices(settings.models if settings.budget.max_cost else ()):
        control.watcher.notice(notice)
    async with open_models(settings, stopping=control.stopping, notify=notify) as models:
        yield Parts(task, build_strategy(settings), build_proposers(task), models)


def check_search(task: Task) -> list[str]:
    """Refuse a search that cannot work, and return what the user should know about this one."""
    settings = task.settings
    if not settings.models and not settings.search.tune:
        raise InputError("With --no-tune and no model, nothing can propose. Add --model SPEC.")
    if settings.rubrics and not settings.models:
        raise InputError("The task has a rubric, which needs a model to grade. Add --model SPEC.")
    build_strategy(settings)
    return list(PromptBuilder(task).notices) if settings.models else []


def unlimited_notices(specs: Iterable[ModelSpec]) -> list[str]:
    """Say which models can pass a cost limit."""
    return [
        "A command cannot be held to an output limit. Its calls run one at a time, "
        "and the last one may pass the cost limit."
    ] * any(spec.provider == "command" for spec in specs)
