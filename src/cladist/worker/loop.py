"""Draws jobs from a queue until the run is over."""

import asyncio
from contextlib import suppress

from cladist.core.errors import MachineLost, StaleLease
from cladist.core.evaluation import Lease
from cladist.core.protocols import Evaluator, WorkQueue
from cladist.core.together import together

_RENEWALS_PER_LEASE = 3


async def work(queue: WorkQueue, evaluator: Evaluator, slots: int) -> None:
    """Evaluate up to ``slots`` jobs at once. Return when the queue has ended and they are done."""

    async def slot() -> None:
        while leases := await queue.acquire(1):
            with suppress(StaleLease):  # the job has gone to another worker
                await _serve(queue, evaluator, leases[0])

    await together(*(slot() for _ in range(slots)))


async def _serve(queue: WorkQueue, evaluator: Evaluator, lease: Lease) -> None:
    evaluating = asyncio.create_task(evaluator.evaluate(lease.job))
    try:
        while not evaluating.done():
            await asyncio.wait([evaluating], timeout=lease.duration_s / _RENEWALS_PER_LEASE)
            if not evaluating.done():
                await queue.renew(lease)
        await queue.submit(lease, evaluating.result())
    except MachineLost:
        await queue.give_back(lease)
    finally:
        if evaluating.cancel():
            await asyncio.wait([evaluating])
