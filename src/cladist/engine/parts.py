"""The strategy, the proposers and the models that a task's settings ask for."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from cladist.core.errors import InputError
from cladist.core.protocols import Model, Proposer, Strategy
from cladist.core.task import Task
from cladist.engine.control import Control
from cladist.engine.trials import Trials
from cladist.llm.ensemble import model_notices, open_models
from cladist.llm.function import ModelFunction
from cladist.propose.factory import build_proposers
from cladist.propose.prompt import PromptBuilder
from cladist.search.factory import build_search


@dataclass(frozen=True, slots=True)
class Supplied:
    """What a Python caller brings to a run, and no setting can hold."""

    strategy: Strategy | None = None
    proposer: Proposer | None = None
    functions: Mapping[str, ModelFunction] = field(default_factory=dict)
    """The models that are functions, by name."""
    trials: Trials | None = None


NOTHING_SUPPLIED = Supplied()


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
    supplied: Supplied = NOTHING_SUPPLIED

    def for_run(self, task: Task, workers: int) -> "Parts":
        """Build the search anew, once the task has been tried and its workers are known."""
        sized = task.with_settings(task.settings.model_copy(update={"workers": workers}))
        return replace(_parts(sized, self.models, self.supplied), task=task)


@asynccontextmanager
async def open_parts(
    task: Task,
    control: Control,
    supplied: Supplied = NOTHING_SUPPLIED,
    private: Sequence[Path] = (),
) -> AsyncIterator[Parts]:
    """Build the parts, and refuse settings that cannot work. Nothing is spent."""
    settings = task.settings
    limited = settings.budget.max_cost is not None
    notices = check_search(task, supplied) + model_notices(settings.models, has_cost_limit=limited)
    for notice in notices:
        control.watcher.notice(notice)
    async with open_models(
        settings,
        stopping=control.stopping,
        notify=control.report_wait,
        closed=[*private, *_judges_files(task)],
        functions=supplied.functions,
    ) as models:
        yield _parts(task, models, supplied)


def check_search(task: Task, supplied: Supplied = NOTHING_SUPPLIED) -> list[str]:
    """Refuse a search that cannot work, and return what the user should know about this one."""
    settings = task.settings
    if not (settings.editors or settings.search.tune or supplied.trials):
        raise InputError(
            "With --no-tune and no model, nothing can propose. Add --model SPEC. An experiment "
            "of your own loop goes on with cladist.open_experiment(TASK, name=NAME)."
        )
    if settings.rubrics and not settings.models:
        raise InputError("The task has a rubric, which needs a model to grade. Add --model SPEC.")
    _parts(task, {}, supplied)
    return list(PromptBuilder(task).notices) if settings.models else []


def _parts(task: Task, models: Mapping[str, Model], supplied: Supplied) -> Parts:
    strategy = build_search(task, supplied.strategy, has_caller=bool(supplied.trials))
    return Parts(
        task, strategy, build_proposers(task, supplied.proposer), models, supplied=supplied
    )


def _judges_files(task: Task) -> list[Path]:
    """Return the paths that hold the evaluator and its data."""
    if task.scorer is None:
        return []
    own = [task.scorer.root, task.scorer.script, *task.scorer.import_paths]
    named = [Path(path) for path in task.settings.sandbox.read] * (task.checkout is None)
    return [*own, *named, *([task.checkout.root] if task.checkout else [])]
