"""One stored experiment: its state, its owner and its task, and the way to all the rest."""

import asyncio
import secrets
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from typing import ParamSpec, TypeVar

import sqlalchemy as sa

from cladist.core.errors import AlreadyExists, StoreAway, WrongState
from cladist.core.evaluation import FIRST_FRESH_SEED, Purpose
from cladist.core.experiment import Confirmation, Experiment, State, Stop
from cladist.core.task import Task
from cladist.store import measurements, prepared, rows, schema, unsaved
from cladist.store.attempts import Attempts
from cladist.store.constructions import Constructions
from cladist.store.history import History
from cladist.store.jobs import Jobs
from cladist.store.packing import pack, unpack
from cladist.store.schema import jobs, texts
from cladist.store.scope import READ_EXPERIMENT, Change, Scope
from cladist.store.spending import Spending, write_off
from cladist.store.steps import Steps

P = ParamSpec("P")
T = TypeVar("T")

_TASK = "task"
_RETRY_S = 0.5


class ExperimentStore:
    """Each method is one transaction, and blocks. From a coroutine, call it through ``run``."""

    def __init__(self, scope: Scope) -> None:
        self.id = scope.id
        self.scope = scope
        self.attempts = Attempts(scope)
        self.steps = Steps(scope)
        self.spending = Spending(scope)
        self.jobs = Jobs(scope)
        self.history = History(scope)
        self.constructions = Constructions(scope)

        self._notify: Callable[[str], object] | None = None

    def wait_out_absences(self, notify: Callable[[str], object]) -> None:
        """From now on, ``run`` waits for a database that is locked or restarting."""
        self._notify = notify

    async def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        while True:
            try:
                return await self.scope.database.run(function, *args, **kwargs)
            except StoreAway as error:
                if self._notify is None:
                    raise
                self._notify(f"Waiting for the store, with every result kept. {error}")
                await asyncio.sleep(_RETRY_S)

    def experiment(self) -> Experiment:
        return shown(self.scope, self._row())

    def has_owner(self) -> bool:
        """Tell whether a living process owns the experiment."""
        return self._row().owner is not None and self.scope.database.locks.is_held(self.id)

    def _row(self) -> rows.Row:
        with self.scope.database.read() as connection:
            row = prepared.first(connection, READ_EXPERIMENT, {"e": self.id})
        if row is None:
            raise self.scope.gone()
        return row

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

    def pause(self, stop: Stop) -> None:
        """Pause in whatever state, since a fault may show only as the run ends."""
        with self.scope.change() as change:
            _stop(change, stop)

    def end_run(self, stop: Stop, resumed_at: float | None) -> None:
        """Leave RUNNING, unless the run that began at ``resumed_at`` has ended already."""
        with self.scope.change() as change:
            if change["state"] == State.RUNNING and change["resumed_at"] == resumed_at:
                _stop(change, stop)

    def add_hint(self, hint: str) -> None:
        with self.scope.change() as change:
            if hint not in change["hints"]:
                change.set(hints=[*change["hints"], hint])

    def withdraw_hint(self, hint: str) -> None:
        with self.scope.change() as change:
            change.set(hints=[each for each in change["hints"] if each != hint])

    def rename(self, nickname: str) -> None:
        try:
            with self.scope.change() as change:
                change.set(nickname=nickname)
        except sa.exc.IntegrityError:
            raise AlreadyExists(f"There is already an experiment named {nickname}.") from None

    def claim(self) -> bool:
        """Become the owner, unless one is alive. A dead owner's local leases are freed."""
        locks = self.scope.database.locks
        if not locks.take(self.id):
            return False
        try:
            with self.scope.change() as change:
                owner = secrets.token_hex(8)
                write_off(change)
                is_running = change["state"] == State.RUNNING and change["config"] is not None
                change.set(owner=owner, ticked_at=change.now if is_running else None)
                if change["state"] == State.RUNNING and not is_running:
                    _stop(change, _died(change["nickname"]))
                local = (jobs.c.experiment == self.id) & jobs.c.holder.is_not(None)
                freed = jobs.update().where(local).values(token=None, holder=None, deadline=0)
                change.connection.execute(freed)
            unsaved.recover(self.scope)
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
                    write_off(change)
                    change.set(owner=None, ticked_at=None, waiting=None)
        finally:
            self.scope.owner = None
            self.scope.database.locks.release(self.id)

    def tick(self) -> None:
        """Count the running time, and take the lock again if a lost connection has freed it."""
        self.scope.database.locks.keep()
        with self.scope.change(durable=False, as_owner=True) as change:
            change.tick()

    def save_evaluator(self, sandbox: str, *, has_holdout: bool, isolates: bool) -> None:
        """Keep what is known of the machine that evaluates."""
        with self.scope.change() as change:
            change.set(sandbox=sandbox, has_holdout=has_holdout, isolates=isolates)

    def save_waiting(self, text: str | None) -> None:
        with self.scope.change(durable=False) as change:
            change.set(waiting=text)

    def ask_for_verdict(self) -> None:
        """Have a server confirm an experiment whose search is over."""
        with self.scope.change() as change:
            change.set(confirming=change["confirmation"] is None, evaluated_at=change.now)

    def save_confirmation(self, confirmation: Confirmation | None) -> None:
        """Keep a verdict. With none, the measurements that failed will be made again."""
        with self.scope.change(as_owner=True) as change:
            change.set(confirmation=confirmation and asdict(confirmation), confirming=False)
            if confirmation is None:
                its = schema.measurements.c
                measurements.delete(change, its.gate.is_not(None), its.seed >= FIRST_FRESH_SEED)

    def forget_held_out(self) -> None:
        """Drop the verdict, and all that was measured on held-out inputs, which have changed."""
        with self.scope.change() as change:
            change.set(confirmation=None)
            measurements.delete(change, schema.measurements.c.purpose == Purpose.HOLDOUT.value)


def shown(scope: Scope, row: rows.Row) -> Experiment:
    """Return an experiment as it really is: a local run whose process has died is paused."""
    experiment = rows.experiment(row)
    is_local_run = experiment.config is None and experiment.state is State.RUNNING
    if not is_local_run or scope.owner or scope.database.locks.is_held(row.id):
        return experiment
    with scope.database.read() as connection:  # it may have ended a moment ago
        row = connection.execute(READ_EXPERIMENT, {"e": row.id}).first() or row
    if (experiment := rows.experiment(row)).state is not State.RUNNING:
        return experiment
    stop = _died(row.nickname)
    return replace(
        experiment,
        state=stop.state,
        stop_reason=stop.reason,
        message=stop.message,
        waiting=None,
        known_cost_usd=row.known_cost_usd + row.reserved_usd,
        unanswered_usd=row.unanswered_usd + row.reserved_usd,
    )


def _died(nickname: str) -> Stop:
    cure = f"Continue with: ae experiment resume {nickname}"
    return Stop(State.PAUSED, "died", f"All that it had finished is stored. {cure}")


def task_row(experiment: str, task: Task) -> dict[str, object]:
    return {"experiment": experiment, "name": _TASK, "packed": pack(task.model_dump(mode="json"))}


def replace_task(change: Change, task: Task) -> None:
    change.connection.execute(texts.delete().filter_by(experiment=change["id"], name=_TASK))
    change.connection.execute(texts.insert(), task_row(change["id"], task))


def begin_run(change: Change, action: str, allowed: Collection[State]) -> None:
    _require(change, action, allowed)
    change.set(state=State.RUNNING, stop_reason=None, message=None, resumed_at=change.now)
    if change["owner"] is not None:
        change.set(ticked_at=change.now)


def _stop(change: Change, stop: Stop) -> None:
    change.set(state=stop.state, stop_reason=stop.reason, message=stop.message, waiting=None)


def _require(change: Change, action: str, allowed: Collection[State]) -> None:
    if change["state"] not in allowed:
        raise WrongState(f"Cannot {action} experiment from state {change['state']}")
