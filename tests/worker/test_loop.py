import asyncio
from types import SimpleNamespace

from cladist.core.cores import cores_within
from cladist.core.errors import MachineLost, StaleLease
from cladist.core.evaluation import Evaluation, Job, Lease
from cladist.worker.canary import Canary
from cladist.worker.capacity import workers_within
from cladist.worker.loop import work


class Queue:
    def __init__(self, count, renewals=None):
        self.waiting = [Lease(number, Job({}, seed=number), "t", 0.01) for number in range(count)]
        self.renewals = renewals
        self.renewed = asyncio.Event()
        self.submitted = []

    async def acquire(self, count):
        return [self.waiting.pop(0)] if self.waiting else []

    async def renew(self, lease):
        if self.renewals == 0:
            raise StaleLease("gone")
        self.renewed.set()

    async def give_back(self, lease):
        self.waiting.append(lease)

    async def submit(self, lease, evaluation):
        self.submitted.append(lease.program)


async def working(queue, evaluate, slots):
    canary = Canary(SimpleNamespace(evaluate=evaluate), Job({}), Evaluation(timings_s={"": 9}))
    await work(queue, canary, slots, hurry=lambda: True)


async def test_a_long_evaluation_keeps_its_lease():
    queue = Queue(1)

    async def until_renewed(job):
        await queue.renewed.wait()
        return Evaluation()

    await working(queue, until_renewed, 1)
    assert queue.submitted == [0]


async def test_a_lost_lease_ends_its_evaluation_and_the_slot_goes_on():
    queue, cancelled = Queue(2, renewals=0), []

    async def first_never_ends(job):
        try:
            await asyncio.sleep(0 if job.seed else 1000)
        except asyncio.CancelledError:
            cancelled.append(job.seed)
            raise
        return Evaluation()

    queue.waiting[1] = Lease(1, Job({}, seed=1), "t", 1000)
    await working(queue, first_never_ends, 1)
    assert (cancelled, queue.submitted) == ([0], [1])


async def test_a_lost_machine_gives_the_job_back_without_a_score():
    queue, losses = Queue(2), [MachineLost("gone")]

    async def unlucky(job):
        if losses:
            raise losses.pop()
        return Evaluation()

    await working(queue, unlucky, 1)
    assert queue.submitted == [1, 0]


def test_the_default_workers_respect_a_containers_limits(tmp_path):
    def workers(cpu, memory):
        (tmp_path / "cpu.max").write_text(cpu)
        (tmp_path / "memory.max").write_text(memory)
        cgroups = [tmp_path / "absent", tmp_path]
        return workers_within(cores_within(64, cgroups), 256 * 2**30, cgroups, 4096)

    assert workers("max 100000", "max") == 64
    assert workers("250000 100000", "max") == 3
    assert workers("max 100000", str(2 * 2**30)) == 2
    assert workers("max 100000", "1000") == 1
