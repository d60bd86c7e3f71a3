"""One experiment's rows, and the transaction that every change to them goes through."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import sqlalchemy as sa

from cladist.core.errors import NotFound, WrongState
from cladist.core.experiment import Phase
from cladist.store import prepared, rows
from cladist.store.database import Database
from cladist.store.packing import Packer
from cladist.store.schema import attempts, experiments

# The statements of the hot path are built once: building one costs more than running it.
EXPERIMENT, NUMBER = sa.bindparam("e", type_=sa.Text), sa.bindparam("n", type_=sa.Integer)
THIS_ATTEMPT = (attempts.c.experiment == EXPERIMENT) & (attempts.c.number == NUMBER)
READ_EXPERIMENT = sa.select(experiments).where(experiments.c.id == EXPERIMENT)
READ_ATTEMPT = sa.select(attempts).where(THIS_ATTEMPT)
_LOCK_EXPERIMENT = READ_EXPERIMENT.with_for_update()
_UPDATE_EXPERIMENT = experiments.update().where(experiments.c.id == EXPERIMENT)
_UPDATE_ATTEMPT = attempts.update().where(THIS_ATTEMPT)
_insert_into = cache(sa.insert)


class Scope:
    def __init__(self, database: Database, id: str, clock: Callable[[], float] = time.time) -> None:
        self.database = database
        self.id = id
        self.clock = clock
        self.owner: str | None = None
        """Our token, while we own the experiment."""
        self._packer: Packer | None = None

    @contextmanager
    def change(self, *, durable: bool = True, as_owner: bool = False) -> Iterator["Change"]:
        """Lock the experiment for one transaction."""
        with self.database.write(durable=durable) as connection:
            row = prepared.first(connection, _LOCK_EXPERIMENT, {"e": self.id})
            if row is None:
                raise self.gone()
            if as_owner and (self.owner is None or row.owner != self.owner):
                raise WrongState(f"Another process has taken over {row.nickname}.")
            change = Change(connection, dict(zip(row._fields, row, strict=True)), self.clock())
            yield change
            if change.updates:
                change.run(_UPDATE_EXPERIMENT, e=self.id, **change.updates)

    def gone(self) -> NotFound:
        return NotFound(f"Experiment {self.id} has been deleted.")

    def packer(self, connection: sa.Connection) -> Packer:
        if self._packer is None:
            initial = connection.execute(READ_ATTEMPT, {"e": self.id, "n": 0}).one()
            self._packer = Packer(Packer({}).unpack_files(initial.files))
        return self._packer

    def pack_files(self, connection: sa.Connection, number: int, files: Mapping[str, str]) -> bytes:
        return (self.packer(connection) if number else Packer({})).pack_files(files)

    def files(self, connection: sa.Connection, row: rows.Row) -> dict[str, str]:
        if row.files is None:
            return {}
        return (self.packer(connection) if row.number else Packer({})).unpack_files(row.files)


class Change:
    """An open transaction. ``change[column]`` reads the experiment's row, as changed so far."""

    def __init__(self, connection: sa.Connection, row: dict[str, Any], now: float) -> None:
        self.connection = connection
        self.now = now
        self.updates: dict[str, Any] = {}
        self._row = row

    def __getitem__(self, column: str) -> Any:
        return self._row[column]

    def set(self, **values: Any) -> None:
        self._row |= values
        self.updates |= values

    def add(self, **amounts: float) -> None:
        self.set(**{column: self[column] + amount for column, amount in amounts.items()})

    def tick(self) -> None:
        """Count the time since the owner's last change. A dead owner's clock stands still."""
        if self["ticked_at"] is not None:
            self.add(elapsed_s=max(0.0, self.now - self["ticked_at"]))
            self.set(ticked_at=self.now)

    def run(self, statement: prepared.Statement, /, **values: Any) -> Sequence[rows.Row]:
        """Run a statement that was built once."""
        return prepared.run(self.connection, statement, values)

    def insert(self, table: sa.Table, **values: Any) -> None:
        self.run(_insert_into(table), experiment=self["id"], **values)

    def attempt(self, number: int) -> rows.Row:
        row = prepared.first(self.connection, READ_ATTEMPT, {"e": self["id"], "n": number})
        if row is None:
            raise NotFound(f"{self['nickname']} has no program {number}.")
        return row

    def update_attempt(self, number: int, **values: Any) -> None:
        self.run(_UPDATE_ATTEMPT, e=self["id"], n=number, **values)

    def finish(self, number: int, phase: Phase, **values: Any) -> None:
        """Give an attempt its place in the order of outcomes."""
        self.tick()
        self.add(sequence=1)
        spent = [self["programs"], self["calls"], self["known_cost_usd"], self["elapsed_s"]]
        values = {"phase": phase, "sequence": self["sequence"], "spent": spent} | values
        self.update_attempt(number, **values)
