"""Connections and transactions, on SQLite or PostgreSQL."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import sqlalchemy as sa

from cladist.core.errors import InputError, StoreAway, StoreError
from cladist.core.extras import missing_extra
from cladist.store import prepared
from cladist.store.locks import AdvisoryLocks, FileLocks, Locks

P = ParamSpec("P")
T = TypeVar("T")

_BUSY_TIMEOUT_S = 60
_POSTGRES_THREADS = 8
# No privilege, and no schema to use. The driver files these among mistakes in the SQL.
_POSTGRES_NOT_ALLOWED = ("42501", "3F000")
# A connection, a deadlock, too many clients, a lock's timeout, and a shutdown or a start.
_POSTGRES_AWAY = ("08", "40", "53300", "55P03", "57")
_INCREMENTAL = 2


class Database:
    def __init__(self, location: str, *, inline: bool = False) -> None:
        """Open a database URL, or the path of a SQLite file.

        ``inline`` is for an event loop that serves one run and nobody else. It then makes SQLite's
        short calls itself, as handing each to a thread would cost a quarter of the engine's time.
        """
        url = _parse(location)
        self.sqlite = url.drivername == "sqlite"
        self._inline = inline and self.sqlite
        public = url.difference_update_query(["password", "sslpassword"])
        self.label = str(url.database if self.sqlite else public)
        endings = ("", "-wal", "-shm", "-backups") if self.sqlite else ()
        self.files = [Path(f"{url.database}{ending}") for ending in endings]
        self._engine = _sqlite(url) if self.sqlite else _postgres(url)
        self.locks: Locks = (
            FileLocks(Path(f"{url.database}-locks")) if self.sqlite else AdvisoryLocks(self._engine)
        )
        threads = 1 if self.sqlite else _POSTGRES_THREADS
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="store")
        self._kept: list[sa.Connection] = []

    def close(self) -> None:
        self._threads.shutdown()
        self.locks.close()
        while self._kept:
            self._kept.pop().close()
        self._engine.dispose()

    async def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a store method from a coroutine. It goes through even if we are cancelled."""
        if self._inline:
            return function(*args, **kwargs)
        call = partial(function, *args, **kwargs)
        result = asyncio.get_running_loop().run_in_executor(self._threads, call)
        result.add_done_callback(asyncio.Future.exception)  # a cancelled caller will not look
        await asyncio.wait([result])
        return result.result()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        try:
            with self._connect_to_sqlite() if self.sqlite else self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            ours = isinstance(error, sa.exc.IntegrityError | sa.exc.ProgrammingError)
            if ours and getattr(error.orig, "sqlstate", None) not in _POSTGRES_NOT_ALLOWED:
                raise
            raise (StoreAway if _is_away(error) else StoreError)(
                f"Cannot use the store at {self.label}: {str(error.orig).strip()}. "
                "Check its disk space, its permissions or its server. What it holds is safe."
            ) from error

    @contextmanager
    def _connect_to_sqlite(self) -> Iterator[sa.Connection]:
        """Keep one connection at hand, since the pool's work would cost more than a query."""
        try:
            connection = self._kept.pop()
        except IndexError:
            connection = self._engine.connect()
        try:
            yield connection
            if not connection.closed and prepared.driver(connection).in_transaction:
                prepared.send(connection, "ROLLBACK")
        except BaseException:
            connection.close()
            raise
        if connection.closed or self._kept:
            connection.close()
        else:
            self._kept.append(connection)

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Read several things as they were at one moment."""
        with self.read() as connection:
            if self.sqlite:
                prepared.send(connection, "BEGIN")
            else:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[sa.Connection]:
        """Run one transaction.

        Any commit survives the death of the process. On SQLite, one that is not ``durable``
        survives a power cut only once a durable one has followed it.
        """
        with self.read() as connection:
            if self.sqlite:
                if connection.info.get("durable") != durable:
                    level = "FULL" if durable else "NORMAL"
                    prepared.send(connection, f"PRAGMA synchronous = {level}")
                    connection.info["durable"] = durable
                prepared.send(connection, "BEGIN IMMEDIATE")
            yield connection
            if self.sqlite:
                prepared.send(connection, "COMMIT")
            else:
                connection.commit()

    def shrink(self) -> None:
        """Give the space of deleted rows back to the disk."""
        with suppress(StoreError), self.read() as connection:  # else the next deletion will
            if not self.sqlite:
                connection.execution_options(isolation_level="AUTOCOMMIT")
                connection.exec_driver_sql("VACUUM attempts, blobs, measurements, steps, texts")
                return
            if connection.exec_driver_sql("PRAGMA auto_vacuum").scalar() == _INCREMENTAL:
                script = "PRAGMA incremental_vacuum;"
            else:  # the file is written anew, this once
                script = "PRAGMA auto_vacuum = INCREMENTAL; VACUUM;"
            with suppress(sqlite3.Error):
                cursor = connection.connection.cursor()
                cursor.executescript(f"{script} PRAGMA wal_checkpoint(TRUNCATE);")

    @contextmanager
    def reshape(self) -> Iterator[sa.Connection]:
        """Run one transaction that changes tables."""
        with self.read() as connection, connection:
            if self.sqlite:
                # SQLite alters a table by dropping it, which would cascade to all that it owns.
                connection.detach()
                connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()


def _is_away(error: sa.exc.DBAPIError) -> bool:
    """Tell a lock, a restart or a lost connection from a fault that will stay."""
    if isinstance(error.orig, sqlite3.Error):
        code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        return code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
    state = getattr(error.orig, "sqlstate", None)
    lost = isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError) and state is None
    return lost or str(state).startswith(_POSTGRES_AWAY)


def insert_new(connection: sa.Connection, table: sa.Table, **values: object) -> bool:
    """Insert a row unless its key is taken, and tell whether it was new."""
    insert = import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert
    statement = insert(table).values(values).on_conflict_do_nothing()
    # RETURNING would need SQLite 3.35, which RHEL 9 lacks.
    return connection.execute(statement.execution_options(preserve_rowcount=True)).rowcount == 1


def _parse(location: str) -> sa.URL:
    cure = "Give a file's path, sqlite:///PATH or postgresql://USER@HOST/NAME."
    if "://" not in location:
        location = f"sqlite:///{location}"
    scheme, _, rest = location.partition("://")
    if scheme == "sqlite":
        if rest in ("", "/", "/:memory:"):
            raise InputError(f"The store needs a file. {cure}")
        return sa.URL.create("sqlite", database=str(Path(rest[1:]).expanduser().resolve()))
    if scheme not in ("postgres", "postgresql", "postgresql+psycopg"):
        raise InputError(f"The store cannot be a {scheme}:// URL. {cure}")
    try:
        return sa.make_url(f"postgresql+psycopg://{rest}")
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(f"The store's URL is malformed. {cure}") from None


def _sqlite(url: sa.URL) -> sa.Engine:
    folder = Path(str(url.database)).parent
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the store's folder {folder}: {error.strerror}. "
            "Set CLADIST_HOME or --store to a place that you can write to."
        ) from None
    engine = sa.create_engine(
        url,
        connect_args={"timeout": _BUSY_TIMEOUT_S, "isolation_level": None},
        pool_use_lifo=True,
        max_overflow=-1,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync stops at the drive's cache

    return engine


def _postgres(url: sa.URL) -> sa.Engine:
    try:
        return sa.create_engine(
            url,
            pool_pre_ping=True,
            pool_size=_POSTGRES_THREADS + 1,
            client_encoding="utf8",
            isolation_level="READ COMMITTED",  # a stricter default fails a writer that has waited
        )
    except ImportError:
        raise missing_extra("postgres", "PostgreSQL") from None
