"""Brings a database to the current format."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from cladist.core.errors import InputError, StoreError
from cladist.store.database import Database

FORMATS = ("1", "2")
"""The revisions in ``versions``, oldest first. Listed here to keep Alembic out of start-up."""

_SCRIPTS = Path(__file__).parent
_POSTGRES_LOCK = 0xC1AD157


def migrate(database: Database) -> None:
    """Change the format in one transaction. A SQLite store is copied first."""
    with database.read() as connection:
        if _readable_format(database, connection) == FORMATS[-1]:
            return

    from alembic import command
    from alembic.config import Config

    if database.sqlite:
        _use_write_ahead_log(database)
    with database.reshape() as connection:
        if not database.sqlite:
            _check_encoding(database, connection)
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
        found = _readable_format(database, connection)  # another process may have been first
        if database.sqlite and found and found != FORMATS[-1]:
            _back_up(database.files[0], found)
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
        command.upgrade(config, FORMATS[-1])


def _readable_format(database: Database, connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("cladist_format"):
        return None
    found: str | None = connection.scalar(sa.text("SELECT version_num FROM cladist_format"))
    if found is not None and found not in FORMATS:
        raise InputError(
            f"The store at {database.label} has format {found}, and this release reads up to "
            f"{FORMATS[-1]}. It was left untouched. Upgrade Cladist, or name another with --store."
        )
    return found


def _back_up(store: Path, found: str) -> None:
    """Copy through SQLite, since the latest commits may be only in the write-ahead log."""
    backup = Path(f"{store}-backups", f"format-{found}.db")
    try:
        backup.parent.mkdir(mode=0o700, exist_ok=True)
        with TemporaryDirectory(dir=backup.parent) as folder:
            draft = Path(folder, backup.name)
            with closing(sqlite3.connect(store)) as old, closing(sqlite3.connect(draft)) as copy:
                old.backup(copy)
            draft.replace(backup)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(
            f"The store at {store} needs a newer format, and cannot first be copied to {backup}: "
            f"{error}. It was left untouched. Check the disk space and the permissions there."
        ) from error


def _check_encoding(database: Database, connection: sa.Connection) -> None:
    """Any other encoding would refuse some reply, after it has been paid for."""
    encoding = connection.scalar(sa.text("SHOW server_encoding"))
    if encoding != "UTF8":
        raise InputError(
            f"The database at {database.label} has the encoding {encoding}, and the store needs "
            "UTF8. Make one with: createdb --encoding=UTF8 --locale=C --template=template0 NAME"
        )


def _use_write_ahead_log(database: Database) -> None:
    # SQLite does not wait for this lock, and two commands may open a new store together.
    for tries_left in reversed(range(100)):
        try:
            with database.read() as connection:
                connection.exec_driver_sql("PRAGMA auto_vacuum = INCREMENTAL")  # if it is new
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            return
        except StoreError as error:
            cause = getattr(error.__cause__, "orig", None)
            if not tries_left or getattr(cause, "sqlite_errorcode", 0) != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.05)
