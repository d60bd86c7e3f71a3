"""Runs the statements that every candidate needs, each of which is built once.

On SQLite, SQLAlchemy's work around a statement costs several times the statement itself. So it
compiles the statement and supplies the types' conversions, and the driver is called directly.
"""

import json
import sqlite3
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

Statement = sa.Select[*tuple[Any, ...]] | sa.Insert | sa.Update | sa.Delete
Row = sa.Row[*tuple[Any, ...]]
_Conversions = list[tuple[int, Callable[[Any], Any]]]

_DIALECT = sqlite.dialect(dbapi=sqlite3)
_DECODER = json.JSONDecoder()


def run(
    connection: sa.Connection, statement: Statement, values: Mapping[str, Any]
) -> Sequence[Row]:
    """Run a statement that has no list as a parameter, and return its rows, if any."""
    if connection.dialect.name != "sqlite":
        result = connection.execute(statement, values)
        return result.all() if result.returns_rows else []
    compiled = _compile(statement, tuple(values))
    return compiled.rows(send(connection, compiled.sql, compiled.parameters(values)))


def first(connection: sa.Connection, statement: Statement, values: Mapping[str, Any]) -> Row | None:
    return next(iter(run(connection, statement, values)), None)


def send(connection: sa.Connection, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
    """Give SQL to SQLite's driver, and raise its errors as SQLAlchemy would."""
    try:
        return driver(connection).execute(sql, parameters).fetchall()
    except sqlite3.Error as error:
        raise sa.exc.DBAPIError.instance(sql, None, error, sqlite3.Error) from error


def driver(connection: sa.Connection) -> sqlite3.Connection:
    return connection.connection.dbapi_connection  # type: ignore[return-value]


class _Compiled:
    def __init__(self, statement: Statement, keys: tuple[str, ...]) -> None:
        compiled: Any = statement.compile(dialect=_DIALECT, column_keys=keys)
        self.sql: str = compiled.string
        self._names: list[str] = compiled.positiontup
        binds = [compiled.binds[name] for name in self._names]
        self._fixed = {name: it.value for name, it in compiled.binds.items() if not it.required}
        self._fixed |= {column.key: column.default.arg for column in compiled.insert_prefetch}
        self._to_store = _listed([_type(it).bind_processor(_DIALECT) for it in binds])
        columns = statement.selected_columns if isinstance(statement, sa.Select) else ()
        self._from_store = _listed([_reader(_type(it)) for it in columns])
        self._row: Any = namedtuple("_row", [it.name for it in columns])  # type: ignore[misc]

    def parameters(self, values: Mapping[str, Any]) -> list[Any]:
        known = {**self._fixed, **values}
        return _converted([known[name] for name in self._names], self._to_store)

    def rows(self, found: list[Any]) -> list[Row]:
        return [self._row._make(_converted(list(row), self._from_store)) for row in found]


_compile = lru_cache(maxsize=512)(_Compiled)


def _type(expression: Any) -> Any:
    return expression.type.dialect_impl(_DIALECT)


def _reader(kind: Any) -> Any:
    return _from_json if isinstance(kind, sa.JSON) else kind.result_processor(_DIALECT, None)


def _from_json(text: str) -> Any:
    """Our JSON columns hold lists and objects as we wrote them, with no space around."""
    return _DECODER.raw_decode(text)[0]


def _listed(conversions: list[Callable[[Any], Any] | None]) -> _Conversions:
    return [(at, convert) for at, convert in enumerate(conversions) if convert]


def _converted(values: list[Any], conversions: _Conversions) -> list[Any]:
    """None is NULL in every column of ours."""
    for at, convert in conversions:
        if values[at] is not None:
            values[at] = convert(values[at])
    return values
