"""One stored experiment: its state, its owner and its task, and the way to all the rest."""

import secrets
from collections.abc import Collection
from dataclasses import asdict

import sqlalchemy as sa

from cladist.core.errors import WrongState
from cladist.core.experiment import Confirmation, Experiment, Review, State, Stop
from cladist.core.task import Task
from cladist.store import rows
from cladist.store.attempts import Attempts
from cladist.store.calls import Calls
from cladist.store.history import History
from cladist.store.jobs import Jobs
from cladist.store.packing import pack, unpack
from cladist.store.schema import jobs, texts
from cladist.store.scope import READ_EXPERIMENT, Change, Scope

_TASK = "task"


class ExperimentStore:
    """Each method is one transaction, and blocks. From a coroutine, call it through ``run``."""

    def __init__(self, scope: Scope) -> None:
        self.id = scope.id
        self.scope = scope
        self.run = scope.database.run
        self.attempts = Attempts(scope)
        self.calls = Calls(scope)
        self.jobs = Jobs(scope)
        self.history = History(scope)

    def experiment(self) -> Experiment:
        with self.scope.database.read() as connection:
            row = connection.execute(READ_EXPERIMENT, {"e": self.id}).first()
        if row is None:
            raise self.scope.gone()
        return rows.experiment(row)

    def task(self) -> Task:
        query = sa.select(texts.c.packed).filter_by(experiment=self.id, name=_TASK)
        with self.scope.database.read() as connection:
            packed = connection.scalar(query)
        if packed is None:
            raise self.scope.gone()
        return Task.model_validate(unpack(packed))

    def save_task(self, task: Task) -> None:
        with self.scope.change() as change:
            replace_task(change, task)

    def start(self, action: str, allowed: Collection[State]) -> None:
        """Move to RUNNING from one of the allowed states."""
        with self.scope.change() as change:
            begin_run(change, action, allowed)

    def stop(self, stop: Stop) -> None:
        """Leave RUNNING. The owner, wherever it is, lets its work in flight finish."""
        with self.scope.change() as change:
            _require(change, "stop", [State.RUNNING])
            _stop(change, stop)

    def end_run(self, stop: Stop, resumed_at: float | None) -> None:
        """Leave RUNNING, unless the run that began at ``resumed_at`` has ended already."""
        with self.scope.change() as change:
            if change["state"] == State.RUNNING and change["resumed_at"] == resumed_at:
                _stop(change, stop)

    def add_hint(self, hint: str) -> None:
        with self.scope.change() as change:
            change.set(hints=[*change["hints"], hint])

    def claim(self) -> bool:
        """Become the owner, unless one is alive. A dead owner's local leases are freed."""
        locks = self.scope.database.locks
        if not locks.take(self.id):
            return False
        try:
            with self.scope.change() as change:
                owner = secrets.token_hex(8)
                change.set(owner=owner, ticked_at=change.now)
                local = (jobs.c.experiment == self.id) & jobs.c.holder.is_not(None)
                freed = jobs.update().where(local).values(token=None, holder=None, deadline=0)
                change.connection.execute(freed)
        except BaseException:
            locks.release(self.id)
            raise
        self.scope.owner = owner
        return True

    def release(self) -> None:
        """Stop being the owner."""
        try:
            with self.scope.change() as change:
                if change["owner"] == self.scope.owner:
                    change.tick()
                    change.set(owner=None, ticked_at=None)
        finally:
            self.scope.owner = None
            self.scope.database.locks.release(self.id)

    def tick(self) -> None:
        with self.scope.change(durable=False, as_owner=True) as change:
            change.tick()

    def save_sandbox(self, sandbox: str) -> None:
        with self.scope.change(as_owner=True) as change:
            change.set(sandbox=sandbox)

    def save_noise(self, noise: float) -> None:
        """Keep the noise of one measurement. Where there is none, leaders need no review."""
        with self.scope.change(as_owner=True) as change:
            change.set(noise=noise)
            if noise == 0 and change["review"] == Review.LEADERS:
                change.set(review=Review.NONE)

    def save_confirmation(self, confirmation: Confirmation) -> None:
        with self.scope.change(as_owner=True) as change:
            change.set(confirmation=asdict(confirmation))


def task_row(experiment: str, task: Task) -> dict[str, object]:
    return {"experiment": experiment, "name": _TASK, "packed": pack(task.model_dump(mode="json"))}


def replace_task(change: Change, task: Task) -> None:
    change.connection.execute(texts.delete().filter_by(experiment=change["id"], name=_TASK))
    change.connection.execute(texts.insert(), task_row(change["id"], task))


def begin_run(change: Change, action: str, allowed: Collection[State]) -> None:
    _require(change, action, allowed)
    change.set(state=State.RUNNING, stop_reason=None, message=None, resumed_at=change.now)


def _stop(change: Change, stop: Stop) -> None:
    change.set(state=stop.state, stop_reason=stop.reason, message=stop.message)


def _require(change: Change, action: str, allowed: Collection[State]) -> None:
    if change["state"] not in allowed:
        raise WrongState(f"Cannot {action} experiment from state {change['state']}")
