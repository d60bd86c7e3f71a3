"""What all servers of one store must agree on: what runs in a project, and what it has spent."""

import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from cladist.core.access import project_of
from cladist.core.errors import CladistError, NotFound
from cladist.core.experiment import State
from cladist.core.task import Task
from cladist.store.database import insert_new
from cladist.store.experiment_store import ExperimentStore, begin_run, replace_task
from cladist.store.schema import experiments, operations, projects
from cladist.store.store import Store

MAX_ACTIVE = 30

_ACTIVE = sa.select(experiments.c.id).where(
    (experiments.c.state == State.RUNNING.value) | experiments.c.confirming,
    experiments.c.config.is_not(None),
)


class LimitReached(CladistError):
    """The project may not run or spend more."""


@dataclass(frozen=True, slots=True)
class Operation:
    id: str
    action: str
    created_at: float


class Projects:
    def __init__(self, store: Store) -> None:
        self._database = store.database

    def active(self) -> list[str]:
        """Return the ids of the servers' experiments that need an engine."""
        with self._database.read() as connection:
            return list(connection.scalars(_ACTIVE))

    def start(
        self,
        records: ExperimentStore,
        action: str,
        allowed: Collection[State],
        task: Task,
        config: Mapping[str, Any],
    ) -> None:
        """Move an experiment to RUNNING with this task and config, if its location has room."""
        with records.scope.change() as change:
            begin_run(change, action, allowed)
            connection, project = change.connection, project_of(change["session"])
            insert_new(connection, projects, id=project)
            connection.execute(sa.select(projects).filter_by(id=project).with_for_update())
            location = change["session"].split("/")[3]
            prefix = f"projects/{project}/locations/{location}/"
            here = sa.func.substr(experiments.c.session, 1, len(prefix)) == prefix
            others = _ACTIVE.where(here, experiments.c.id != records.id)
            if len(connection.scalars(others).all()) >= MAX_ACTIVE:
                raise LimitReached(
                    f"Project has reached the limit of {MAX_ACTIVE} concurrently active "
                    f"AlphaEvolve experiments in location {location}. Stop or wait for a running "
                    "experiment to finish before starting or resuming another."
                )
            replace_task(change, task)
            change.set(config=config)

    def settled_usd(self, project: str) -> float:
        """Return what a project has spent, without what is set aside for its tries in flight."""
        prefix, e = f"projects/{project}/", experiments.c
        its = sa.func.substr(e.session, 1, len(prefix)) == prefix
        reserved = sa.select(sa.func.sum(e.reserved_usd)).where(its, e.config.is_not(None))
        with self._database.snapshot() as connection:
            total = connection.scalar(sa.select(projects.c.spent_usd).filter_by(id=project))
            return float((total or 0) - (connection.scalar(reserved) or 0))


def save_operation(records: ExperimentStore, action: str) -> Operation:
    with records.scope.change() as change:
        operation = Operation(f"{action}-{secrets.token_hex(6)}", action, change.now)
        change.insert(operations, id=operation.id, action=action, created_at=change.now)
    return operation


def find_operation(records: ExperimentStore, id: str) -> Operation:
    query = sa.select(operations).filter_by(experiment=records.id, id=id)
    with records.scope.database.read() as connection:
        row = connection.execute(query).first()
    if row is None:
        raise NotFound(f"There is no operation {id}.")
    return Operation(row.id, row.action, row.created_at)
