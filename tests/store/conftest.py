import pytest

from cladist.core.attempts import Plan, Proposal
from cladist.core.evaluation import Evaluation
from cladist.core.experiment import State
from cladist.core.task import Task
from cladist.store.store import Store


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


def program(value):
    return {
        "main.py": f"# EVOLVE-BLOCK-START\nVALUE = {value!r}\n# EVOLVE-BLOCK-END\n",
        "b.txt": "b",
    }


def scoring(score, **more):
    return Evaluation({"score": score}, **more)


def propose(records, value, *, trial=False):
    number = records.experiment().attempts
    assert records.attempts.reserve(number, Plan("edit", 0, model="m"), trial=trial)
    records.attempts.record(number, Proposal(program(value), f"Set {value}"), trial=trial)
    return number


def evaluate(records, value, evaluation, *, trial=False):
    number = propose(records, value, trial=trial)
    [lease] = records.jobs.lease(1, 60)
    records.jobs.complete(number, lease.token, evaluation)
    return number


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store(store_url, clock):
    with Store(store_url, clock) as store:
        yield store


@pytest.fixture
def records(store):
    """A running experiment that we own, whose initial program scores -10."""
    records = store.create(Task(name="task", files=program(0)), nickname="first")
    records.attempts.add(Proposal(program(0), "initial"), scoring(-10))
    assert records.claim()
    records.start("start", [State.CREATED])
    return records
