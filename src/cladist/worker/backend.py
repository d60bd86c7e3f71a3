"""Where evaluations run: on this machine, or on a Ray cluster."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from cladist.core.evaluation import Evaluation, Job
from cladist.core.extras import missing_extra
from cladist.core.protocols import Evaluator
from cladist.core.task import Task
from cladist.evaluate.harness import Harness, open_harness
from cladist.evaluate.workspaces import RemoteWorkspace, Workspaces
from cladist.sandbox.timing_lock import TimingLock
from cladist.worker.capacity import default_workers


@dataclass(frozen=True, slots=True)
class Backend:
    evaluator: Evaluator
    sandbox: str
    has_holdout: bool
    workers: int
    """How many evaluations to run at once."""
    workspaces: Workspaces | None = None

    async def evaluate(self, job: Job) -> Evaluation:
        return await self.evaluator.evaluate(job)

    def fingerprints(self) -> dict[str, str]:
        return self.evaluator.fingerprints() if isinstance(self.evaluator, Harness) else {}

    async def can_isolate(self) -> bool:
        """Tell whether an isolated job keeps the candidate from the evaluator and its data."""
        confined = self.sandbox != "none"
        return (
            confined and isinstance(self.evaluator, Harness) and await self.evaluator.can_isolate()
        )

    def open_workspace(
        self, files: Mapping[str, str | None]
    ) -> AbstractAsyncContextManager[RemoteWorkspace]:
        """Open a confined copy of the program or the repository, with these files as saved."""
        assert self.workspaces
        return self.workspaces.open(files)


@asynccontextmanager
async def open_backend(
    task: Task, private: Sequence[Path] = (), notify: Callable[[str], object] = lambda _: None
) -> AsyncIterator[Backend]:
    """Load the task's evaluator where its settings say. ``private`` files stay unreadable."""
    settings = task.settings
    if settings.ray.address.lower() == "none":
        workers = settings.workers or default_workers(settings.evaluation.memory_mb)
        async with (
            open_harness(task, private) as harness,
            aclosing(Workspaces(task, private, harness.timing_lock)) as workspaces,
        ):
            yield Backend(harness, harness.sandbox, harness.has_holdout, workers, workspaces)
        return
    if find_spec("ray") is None:
        raise missing_extra("ray", "--ray")
    from cladist.worker.ray_pool import open_pool

    # An agent's shell runs on this machine, beside the driver.
    async with (
        open_pool(task, private, notify) as pool,
        aclosing(Workspaces(task, private, TimingLock())) as workspaces,
    ):
        yield Backend(pool, *pool.abilities, pool.workers, workspaces)
