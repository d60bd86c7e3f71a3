"""Where evaluations run: on this machine, or on a Ray cluster."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from cladist.core.evaluation import Evaluation, Job
from cladist.core.extras import missing_extra
from cladist.core.protocols import Evaluator
from cladist.core.task import Task
from cladist.evaluate.harness import open_harness
from cladist.worker.capacity import default_workers


@dataclass(frozen=True, slots=True)
class Backend:
    evaluator: Evaluator
    sandbox: str
    has_holdout: bool
    workers: int
    """How many evaluations to run at once."""

    async def evaluate(self, job: Job) -> Evaluation:
        return await self.evaluator.evaluate(job)


@asynccontextmanager
async def open_backend(
    task: Task, private: Sequence[Path] = (), notify: Callable[[str], object] = lambda _: None
) -> AsyncIterator[Backend]:
    """Load the task's evaluator where its settings say. ``private`` files stay unreadable."""
    settings = task.settings
    if settings.ray.address.lower() == "none":
        workers = settings.workers or default_workers(settings.evaluation.memory_mb)
        async with open_harness(task, private) as harness:
            yield Backend(harness, harness.sandbox, harness.has_holdout, workers)
        return
    if find_spec("ray") is None:
        raise missing_extra("ray", "--ray")
    from cladist.worker.ray_pool import open_pool

    async with open_pool(task, private, notify) as pool:
        yield Backend(pool, *pool.abilities, pool.workers)
