"""Pages of programs, in an order that holds still while the experiment goes on."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from cladist.core.experiment import Entry, Phase
from cladist.store.experiment_store import ExperimentStore
from cladist.store.schema import Text, attempts


@dataclass(frozen=True, slots=True)
class Listing:
    records: ExperimentStore
    phases: Collection[Phase]
    order: Sequence[tuple[str, bool]]
    """Metrics, each with whether it descends. Programs without one come last, ties newest first."""
    objective: str | None
    as_of: int
    """How many attempts had finished at the first page. Later results move no program."""

    def page(self, after: int | None, limit: int) -> list[Entry]:
        """Return the programs that follow the one with the number ``after``."""
        everything = self.records.history.query()
        keys = [self._key(metric, descending) for metric, descending in self.order]
        query = everything.where(attempts.c.phase.in_(self.phases))
        if Phase.EVALUATING not in self.phases:
            query = query.where(sa.func.coalesce(attempts.c.sequence, 0) <= self.as_of)
        if after is not None and keys:
            values = self._first(everything.filter_by(number=after).with_only_columns(*keys))
            if values is None:
                return []
            query = query.where(sa.tuple_(*keys, -attempts.c.number) > (*values, -after))
        elif after is not None:
            query = query.where(attempts.c.number < after)
        return self.records.history.fetch(
            query.order_by(*keys, attempts.c.number.desc()).limit(limit)
        )

    def _key(self, metric: str, descending: bool) -> sa.ColumnElement[float]:
        """Return a value that ascends in the wanted order, and is never null."""
        value = self._value(metric)
        if metric == "score" and self.objective not in (None, metric):
            scored = self.records.history.query().where(value.is_not(None))
            if self._first(scored.with_only_columns(attempts.c.number)) is None:
                value = self._value(str(self.objective))
        return sa.func.coalesce(-value if descending else value, math.inf, type_=sa.Double)

    def _value(self, metric: str) -> sa.ColumnElement[float]:
        column = attempts.c.metrics
        if self.records.scope.database.sqlite:  # its JSON paths cannot spell every name
            pairs = sa.func.json_each(column).table_valued("key", "value")
            named = pairs.c.key == sa.literal(metric, Text)
            found: sa.ColumnElement[Any] = sa.select(pairs.c.value).where(named).scalar_subquery()
        else:
            found = column.op("->>")(sa.cast(sa.literal(metric, Text), sa.Text))
        return sa.case((attempts.c.sequence <= self.as_of, sa.cast(found, sa.Double)))

    def _first(self, query: sa.Select[*tuple[Any, ...]]) -> sa.Row[*tuple[Any, ...]] | None:
        with self.records.scope.database.read() as connection:
            return connection.execute(query.limit(1)).first()


def seed_content(records: ExperimentStore) -> dict[str, Any] | None:
    """Return what the client said about the first program's files."""
    query = records.history.query().filter_by(number=0).with_only_columns(attempts.c.content)
    with records.scope.database.read() as connection:
        content: dict[str, Any] | None = connection.scalar(query)
    return content
