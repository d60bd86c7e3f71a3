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
    experiments.c.state == State.RUNNING.value, experiments.c.config.is_not(None)
)


class LimitReached(CladistError):
    """The project may not run or spend more."""


@dataclass(frozen=True, slots=True)
class Spend:
    calls: int = 0
    usd: float = 0.0


@dataclass(frozen=True, slots=True)
class Operation:
    id: str
    action: str
    created_at: float


class Projects:
    def __init__(self, store: Store) -> None:
        self._database = store.database

    def active(self) -> list[str]:
        """Return the ids of the RUNNING experiments that belong to the servers."""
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
            if len(connection.scalars(_ACTIVE.where(here)).all()) >= MAX_ACTIVE:
                raise LimitReached(
                    f"Project has reached the limit of {MAX_ACTIVE} concurrently active "
                    f"AlphaEvolve experiments in location {location}. Stop or wait for a running "
                    "experiment to finish before starting or resuming another."
                )
            replace_task(change, task)
            change.set(config=config)

    def spend(self, project: str) -> Spend:
        query = sa.select(projects.c.calls, projects.c.spent_usd).filter_by(id=project)
        with self._database.read() as connection:
            return Spend(*connection.execute(query).first() or ())

    def charge(self, project: str, usd: float) -> None:
        """Count one priced call."""
        totals = {"calls": projects.c.calls + 1, "spent_usd": projects.c.spent_usd + usd}
        with self._database.write(durable=False) as connection:
            connection.execute(projects.update().filter_by(id=project).values(totals))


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
