"""What runs on a Ray node: one warm harness, which holds one evaluation's resources."""

import asyncio
import tempfile
from contextlib import AsyncExitStack
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import ray

from cladist.core.errors import InputError
from cladist.core.evaluation import Evaluation, Job
from cladist.evaluate.harness import open_harness
from cladist.sandbox import folders
from cladist.worker.bundle import TaskBundle, unpack


class Abilities(NamedTuple):
    sandbox: str
    has_holdout: bool


class RayActor:
    def __init__(self) -> None:
        self._stack = AsyncExitStack()

    async def start(self, bundle: TaskBundle, wanted_version: str) -> Abilities | str:
        """Load the evaluator, or say why this node cannot."""
        if (ours := version("cladist")) != wanted_version:
            return f"It has Cladist {ours}. Install {wanted_version} there."
        folder = Path(tempfile.mkdtemp(prefix="cladist-", dir=_ray_folder())).resolve()
        self._stack.callback(folders.remove, folder)
        try:
            task = unpack(bundle, folder)
            self._harness = await self._stack.enter_async_context(open_harness(task))
        except (InputError, OSError) as error:
            return str(error)
        return Abilities(self._harness.sandbox, self._harness.has_holdout)

    async def evaluate(self, job: Job) -> Evaluation:
        return await self._harness.evaluate(job)

    async def linger(self) -> None:
        """Never return. The call fails when the node is lost, even while it is idle."""
        await asyncio.Event().wait()

    async def close(self) -> None:
        await self._stack.aclose()


def _ray_folder() -> str:
    """Return the node's scratch folder, so that what a killed run leaves goes with Ray's own."""
    return str(ray.get_runtime_context().get_temp_dir())
