"""An engine's jobs: those that it asks for, and the queue that its own workers draw from."""

import asyncio
import math
from collections.abc import Collection, Sequence

from cladist.core.constructions import Construction
from cladist.core.errors import WrongState
from cladist.core.evaluation import Command, CommandOutput, Evaluation, Lease, Purpose
from cladist.core.experiment import Entry, Phase
from cladist.core.together import Signal, wait
from cladist.engine.control import Control, Halted
from cladist.store.experiment_store import ExperimentStore

_LEASE_S = 120.0
_POLL_S = 1.0


class LocalQueue:
    def __init__(self, records: ExperimentStore, control: Control) -> None:
        self.changed = Signal()
        """A result may have come, from any worker."""
        self._records = records
        self._control = control
        self._closed = False
        self._turn = asyncio.Lock()  # one idle worker asks the store, and the rest wait in line
        self._queued = math.inf
        """How many jobs the store has, as far as we know. It saves asking for none."""

    def offer(self) -> None:
        """Say that the store has a new job."""
        self._queued += 1
        self._control.offered.fire()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._control.offered.fire()
            self.changed.fire()

    async def acquire(self, count: int) -> list[Lease]:
        records = self._records
        async with self._turn:
            while not self._closed:
                if not self._queued:
                    await wait(self._control.offered.next, _POLL_S)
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

    async def hand_in(self, lease: Lease, found: Sequence[Construction]) -> None:
        await self._records.run(self._records.jobs.hand_in, lease.program, lease.token, found)

    async def submit(self, lease: Lease, evaluation: Evaluation) -> None:
        complete = self._records.jobs.complete
        await self._records.run(complete, lease.program, lease.token, evaluation, local=True)
        if lease.job.command:  # it concerns only the attempt that waits for it
            self.changed.fire()
        else:
            self._control.wake()

    async def void(self, programs: Collection[int]) -> None:
        await self._records.run(self._records.attempts.void, programs)

    async def measure(self, program: int, purpose: Purpose, seed: int) -> Evaluation:
        """Have a program measured again. A measurement that is stored is not made twice."""
        records, job = self._records, (program, purpose, seed)
        changed = self.changed.next
        try:
            found = await records.run(records.jobs.request, *job)
        except WrongState:
            raise Halted from None
        if found is None:
            self.offer()
        while found is None:
            changed = await self._after(changed)
            found = await records.run(records.jobs.result, *job)
        return found

    async def run(self, attempt: int, step: int, command: Command) -> CommandOutput:
        """Have a worker run an agent's command, or a batch of trials."""
        records, changed = self._records, self.changed.next
        try:
            await records.run(records.jobs.request_command, attempt, step, command)
        except WrongState:
            raise Halted from None
        self.offer()
        while True:
            changed = await self._after(changed)
            if output := await records.run(records.jobs.output, attempt, step):
                return output

    async def outcome(self, number: int) -> Entry:
        """Wait until a program that has just been queued counts, or has been given up."""
        self.offer()
        self._control.wake()
        records, changed = self._records, self.changed.next
        while True:
            entry = await records.run(records.history.entry, number)
            if entry.phase not in (Phase.EVALUATING, Phase.HELD):
                return entry
            changed = await self._after(changed)

    async def _after(self, changed: asyncio.Event) -> asyncio.Event:
        if self._closed:
            raise Halted
        await changed.wait()
        return self.changed.next
