"""The API's sessions, and the experiments in them."""

from dataclasses import dataclass

import sqlalchemy as sa

from cladist.core.errors import NotFound
from cladist.core.experiment import Experiment
from cladist.store import rows
from cladist.store.database import insert_new
from cladist.store.schema import experiments, sessions
from cladist.store.store import Store

Place = tuple[float, str]
"""Where a listing goes on: after the row with this time and id."""


@dataclass(frozen=True, slots=True)
class Session:
    engine: str
    id: str
    display_name: str
    created_at: float

    @property
    def name(self) -> str:
        return f"{self.engine}/sessions/{self.id}"


class Sessions:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._database = store.database
        self._clock = store.clock

    def create(self, name: str, display_name: str = "") -> bool:
        """Store a session, and tell whether it was new."""
        values = _key(name) | {"display_name": display_name, "created_at": self._clock()}
        with self._database.write() as connection:
            return insert_new(connection, sessions, **values)

    def get(self, name: str) -> Session:
        with self._database.read() as connection:
            row = connection.execute(sa.select(sessions).filter_by(**_key(name))).first()
        if row is None:
            raise NotFound(f"There is no session {name}.")
        return Session(*row)

    def delete(self, name: str) -> None:
        """Delete a session with the experiments that were created in it through the API."""
        its_own = (experiments.c.session == name) & experiments.c.config.is_not(None)
        with self._database.write() as connection:
            if not connection.execute(sessions.delete().filter_by(**_key(name))).rowcount:
                raise NotFound(f"There is no session {name}.")
            connection.execute(experiments.delete().where(its_own))
        self._database.shrink()

    def of(self, engine: str, after: Place | None, limit: int) -> list[Session]:
        found = self._newest(sessions, sessions.c.engine == engine, after, limit)
        return [Session(*row) for row in found]

    def experiments(self, name: str, after: Place | None, limit: int) -> list[Experiment]:
        found = self._newest(experiments, experiments.c.session == name, after, limit)
        return [self._store.shown(row) for row in found]

    def _newest(
        self, table: sa.Table, wanted: sa.ColumnElement[bool], after: Place | None, limit: int
    ) -> list[rows.Row]:
        query = (
            sa.select(table).where(wanted).order_by(table.c.created_at.desc(), table.c.id.desc())
        )
        if after:
            query = query.where(sa.tuple_(table.c.created_at, table.c.id) < after)
        with self._database.read() as connection:
            return list(connection.execute(query.limit(limit)))


def _key(name: str) -> dict[str, str]:
    engine, _, id = name.rsplit("/", 2)
    return {"engine": engine, "id": id}
