"""Draws jobs from a queue until the run is over."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from cladist.core.constructions import Construction, on_found
from cladist.core.errors import EvaluatorFault, MachineLost, StaleLease
from cladist.core.evaluation import Evaluation, Lease
from cladist.core.protocols import WorkQueue
from cladist.core.together import together, wait
from cladist.worker.canary import Canary

_RENEWALS_PER_LEASE = 3


async def work(queue: WorkQueue, canary: Canary, slots: int, *, hurry: Callable[[], bool]) -> None:
    """Evaluate up to ``slots`` jobs at once. Return when the queue has ended and they are done.

    An evaluator that turns out broken gives its jobs back, takes back the results that are in
    doubt, and raises ``EvaluatorFault``. In a ``hurry``, there is no last check for that.
    """
    held: dict[str, Lease] = {}

    async def slot() -> None:
        while leases := await queue.acquire(1):
            [lease] = leases
            held[lease.token] = lease
            with suppress(StaleLease):  # the job has gone to another worker
                await _serve(queue, canary, lease)
            del held[lease.token]

    try:
        await together(*(slot() for _ in range(slots)))
        if canary.unchecked and not hurry():
            with suppress(MachineLost):
                await canary.check()
    except EvaluatorFault:
        for lease in held.values():
            with suppress(StaleLease):
                await queue.give_back(lease)
        await queue.void(canary.doubted)
        raise


async def _serve(queue: WorkQueue, canary: Canary, lease: Lease) -> None:
    found: list[Construction] = []
    news = asyncio.Event()

    def tell(latest: Sequence[Construction]) -> None:
        found[:] = latest
        news.set()

    async def evaluate() -> Evaluation:
        on_found.set(tell)
        return await canary.evaluate(lease)

    evaluating = asyncio.create_task(evaluate())
    evaluating.add_done_callback(lambda _: news.set())
    try:
        while not evaluating.done():
            await wait(news, lease.duration_s / _RENEWALS_PER_LEASE)
            news.clear()
            if found and not evaluating.done():
                latest, found[:] = list(found), []
                await queue.hand_in(lease, latest)
            if not evaluating.done():
                await queue.renew(lease)
        await queue.submit(lease, evaluating.result())
    except MachineLost:
        await queue.give_back(lease)
    finally:
        if evaluating.cancel():
            await asyncio.wait([evaluating])
