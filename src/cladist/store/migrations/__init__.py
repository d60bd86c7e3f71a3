"""Brings a database to the current format."""

import sqlite3
import time
from pathlib import Path

import sqlalchemy as sa

from cladist.core.errors import InputError, StoreError
from cladist.store.database import Database

FORMATS = ("1",)
"""The revisions in ``versions``, oldest first. Listed here to keep Alembic out of start-up."""

_POSTGRES_LOCK = 0xC1AD157


def migrate(database: Database) -> None:
    with database.read() as connection:
        found = _format(connection)
    if found == FORMATS[-1]:
        return
    if found is not None and found not in FORMATS:
        raise InputError(
            f"The store at {database.label} has format {found}, and this release reads up to "
            f"{FORMATS[-1]}. It was left untouched. Upgrade Cladist, or name another with --store."
        )

    from alembic import command
    from alembic.config import Config

    if database.sqlite:
        _use_write_ahead_log(database)
    with database.write() as connection:
        if not database.sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        command.upgrade(config, "head")


def _format(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("cladist_format"):
        return None
    found: str | None = connection.scalar(sa.text("SELECT version_num FROM cladist_format"))
    return found


def _use_write_ahead_log(database: Database) -> None:
    # SQLite does not wait for this lock, and two commands may open a new store together.
    for tries_left in reversed(range(100)):
        try:
            with database.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            return
        except StoreError as error:
            cause = getattr(error.__cause__, "orig", None)
            if not tries_left or getattr(cause, "sqlite_errorcode", 0) != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.05)
