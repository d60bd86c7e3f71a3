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


def propose(ledger, value, *, trial=False):
    number = ledger.experiment().attempts
    assert ledger.attempts.reserve(number, Plan("edit", 0, model="m"), trial=trial)
    ledger.attempts.record(number, Proposal(program(value), f"Set {value}"), trial=trial)
    return number


def evaluate(ledger, value, evaluation, *, trial=False):
    number = propose(ledger, value, trial=trial)
    [lease] = ledger.jobs.lease(1, 60)
    ledger.jobs.complete(number, lease.token, evaluation)
    return number


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store(store_url, clock):
    with Store(store_url, clock) as store:
        yield store


@pytest.fixture
def ledger(store):
    """A running experiment that we own, whose initial program scores -10."""
    ledger = store.create(Task(name="task", files=program(0)), nickname="first")
    ledger.attempts.add(Proposal(program(0), "initial"), scoring(-10))
    assert ledger.claim()
    ledger.start("start", [State.CREATED])
    return ledger
