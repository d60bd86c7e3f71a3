"""Evaluates on a Ray cluster. Ray retries nothing: a lost node's leases are offered again."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from cladist.core.errors import CladistError, InputError, MachineLost
from cladist.core.evaluation import Evaluation, Job
from cladist.core.task import Task
from cladist.worker.bundle import pack
from cladist.worker.ray_actor import Abilities, RayActor
from cladist.worker.ray_cluster import joined, needs, workers_on_cluster

_CLOSE_S = 15
_QUIET_WAIT_S = 30
_LOST = (RayError, ConnectionError)

Actor = Any


@asynccontextmanager
async def open_pool(
    task: Task, private: Sequence[Path], notify: Callable[[str], object]
) -> AsyncIterator["Pool"]:
    """Load the evaluator on a first node, or raise InputError."""
    resources = needs(task.settings)
    if resources["GPU"]:
        settings = task.settings.updated({"sandbox": {"gpu": True}}, "ray.gpus")
        task = task.with_settings(settings)
    bundle = await asyncio.to_thread(pack, task, private)
    async with joined(task.settings.ray.address):
        workers = task.settings.workers or workers_on_cluster(task.settings)
        pool = Pool(ray.put(bundle), resources, workers, notify)
        try:
            await pool.start()
            yield pool
        finally:
            await pool.close()


class Pool:
    """Keeps as many actors as there have been evaluations at once."""

    def __init__(
        self,
        bundle: object,
        resources: dict[str, float],
        workers: int,
        notify: Callable[[str], object],
    ) -> None:
        self.workers = workers
        self._bundle, self._notify = bundle, notify
        self._version = version("cladist")
        self._kind: Any = ray.remote(
            num_cpus=resources["CPU"],
            num_gpus=resources["GPU"],
            memory=resources["memory"],
            scheduling_strategy="SPREAD",
            max_restarts=0,
            max_task_retries=0,
        )(RayActor)
        self._abilities: Abilities | None = None
        self._actors: dict[Actor, asyncio.Task[None]] = {}
        self._ready: set[Actor] = set()
        self._unfit: dict[Actor, str] = {}
        self._idle: asyncio.Queue[Actor] = asyncio.Queue()
        self._wanted = 0

    @property
    def abilities(self) -> Abilities:
        assert self._abilities, "the pool has not been started"
        return self._abilities

    async def start(self) -> None:
        async with self._borrow():
            pass

    async def evaluate(self, job: Job) -> Evaluation:
        async with self._borrow() as actor:
            call = actor.evaluate.remote(job)
            try:
                evaluation: Evaluation = await call
            except asyncio.CancelledError:
                ray.cancel(call)
                raise
            except RayTaskError as error:
                raise CladistError(f"The harness failed on a Ray node: {error}") from None
            except _LOST as error:
                self._drop(actor)
                raise MachineLost(f"A Ray node was lost: {error}") from None
            return evaluation

    @asynccontextmanager
    async def _borrow(self) -> AsyncIterator[Actor]:
        self._wanted += 1
        actor = None
        try:
            while actor not in self._ready:
                self._grow()
                if len(self._unfit) == len(self._actors):
                    raise InputError(f"On a Ray node: {next(iter(self._unfit.values()))}")
                actor = await self._next_idle()
            yield actor
        finally:
            self._wanted -= 1
            self._idle.put_nowait(actor)  # also a lost one, which wakes whoever will replace it

    async def _next_idle(self) -> Actor:
        with suppress(TimeoutError):
            async with asyncio.timeout(None if self._ready else _QUIET_WAIT_S):
                return await self._idle.get()
        self._notify("Waiting for a Ray node to have room and to load the evaluator.")
        return await self._idle.get()

    def _grow(self) -> None:
        while len(self._actors) < self._wanted:
            actor = self._kind.remote()
            self._actors[actor] = asyncio.create_task(self._keep(actor))

    async def _keep(self, actor: Actor) -> None:
        """Start a actor, and watch over it."""
        try:
            if reason := await self._start(actor):
                # It keeps its place, or the next one would be sent to the same node.
                self._unfit[actor] = reason
                if self._abilities:
                    self._notify(f"A Ray node is left out: {reason}")
                self._idle.put_nowait(None)
                return
            self._ready.add(actor)
            self._idle.put_nowait(actor)
            await actor.linger.remote()
        except _LOST:
            self._drop(actor)

    async def _start(self, actor: Actor) -> str | None:
        """Return why the actor cannot be used, if it cannot."""
        try:
            answer: Abilities | str = await actor.start.remote(self._bundle, self._version)
        except RayError as error:
            if isinstance(error, RayTaskError) or getattr(error, "actor_init_failed", False):
                return f"Cladist did not start. Install it on every node.\n{error}"
            raise
        if isinstance(answer, str):
            return answer
        self._abilities = first = self._abilities or answer
        if answer.sandbox != first.sandbox:
            return f"Its sandbox is {answer.sandbox}, not {first.sandbox}. Set sandbox.tier."
        return None

    def _drop(self, actor: Actor) -> None:
        if self._actors.pop(actor, None):
            self._notify("A Ray worker was lost. Its candidate, if any, is evaluated again.")
            self._ready.discard(actor)
            self._idle.put_nowait(None)
            with suppress(*_LOST):
                ray.kill(actor)  # it may only be out of reach

    async def close(self) -> None:
        actors, self._actors = self._actors, {}
        with suppress(TimeoutError, *_LOST):
            async with asyncio.timeout(_CLOSE_S):
                closing = [actor.close.remote() for actor in (*self._ready, *self._unfit)]
                await asyncio.gather(*closing, return_exceptions=True)
        for actor, keeper in actors.items():
            keeper.cancel()
            with suppress(*_LOST):
                ray.kill(actor)
