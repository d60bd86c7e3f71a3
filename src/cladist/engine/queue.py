"""The queue that an engine's own workers draw from."""

import asyncio
import math

from cladist.core.errors import WrongState
from cladist.core.evaluation import Evaluation, Lease, Purpose
from cladist.core.together import wait
from cladist.engine.control import Control, Halted
from cladist.store.experiment_store import ExperimentStore

_LEASE_S = 120.0
_POLL_S = 1.0


class LocalQueue:
    def __init__(self, records: ExperimentStore, control: Control) -> None:
        self._records = records
        self._control = control
        self._closed = False
        self._offered = asyncio.Event()
        self._submitted = asyncio.Event()
        self._turn = asyncio.Lock()  # one idle worker asks the store, and the rest wait in line
        self._queued = math.inf
        """How many jobs the store has, as far as we know. It saves asking for none."""

    def offer(self) -> None:
        """Say that the store has a new job."""
        self._queued += 1
        self._offered.set()

    def close(self) -> None:
        self._closed = True
        self._offered.set()
        self._submitted.set()

    async def acquire(self, count: int) -> list[Lease]:
        records = self._records
        async with self._turn:
            while not self._closed:
                if not self._queued:
                    self._offered.clear()
                    await wait(self._offered, _POLL_S)
                    self._queued = self._queued or math.inf  # a lease may have run out
                    continue
                expected, self._queued = self._queued, 0
                if leases := await records.run(records.jobs.lease, count, _LEASE_S, local=True):
                    self._queued += max(0, expected - len(leases))
                    return leases
        return []

    async def renew(self, lease: Lease) -> None:
        await self._records.run(self._records.jobs.renew, lease.program, lease.token, _LEASE_S)

    async def give_back(self, lease: Lease) -> None:
        await self._records.run(self._records.jobs.give_back, lease.program, lease.token)
        self.offer()

    async def submit(self, lease: Lease, evaluation: Evaluation) -> None:
        complete = self._records.jobs.complete
        await self._records.run(complete, lease.program, lease.token, evaluation, local=True)
        self._control.wake()
        self._submitted.set()
        self._submitted = asyncio.Event()

    async def measure(self, program: int, purpose: Purpose, seed: int) -> Evaluation:
        """Have a program measured again. A measurement that is stored is not made twice."""
        records = self._records
        while not self._closed:
            submitted = self._submitted
            try:
                if evaluation := await records.run(records.jobs.request, program, purpose, seed):
                    return evaluation
            except WrongState:
                break
            self.offer()
            await wait(submitted, _POLL_S)
        raise Halted
