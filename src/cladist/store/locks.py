"""Named locks that end with their process, so that a dead owner is noticed at once."""

import fcntl
import threading
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import sqlalchemy as sa

from cladist.core.errors import StoreAway, StoreError

# By default, PostgreSQL takes two hours to notice that a lock's machine has lost its power.
# It may also be set to end an idle session, and the locks with it.
_KEEPALIVES = (
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4; "
    "SET idle_session_timeout = 0"
)


class Locks(Protocol):
    def take(self, name: str) -> bool:
        """Take the lock if nobody holds it, this process included."""

    def is_held(self, name: str) -> bool: ...

    def keep(self) -> None:
        """Take our locks again, if they have been lost."""

    def release(self, name: str) -> None: ...

    def close(self) -> None: ...


class FileLocks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: dict[str, BinaryIO] = {}

    def take(self, name: str) -> bool:
        try:
            self._folder.mkdir(exist_ok=True)
            file = (self._folder / name).open("ab")
        except OSError as error:
            raise StoreError(f"Cannot write to {self._folder}: {error.strerror}.") from error
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return False
        self._held[name] = file
        return True

    def is_held(self, name: str) -> bool:
        try:
            with (self._folder / name).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, FileNotFoundError)
        return False

    def keep(self) -> None:
        pass

    def release(self, name: str) -> None:
        if file := self._held.pop(name, None):
            file.close()

    def close(self) -> None:
        for name in list(self._held):
            self.release(name)


class AdvisoryLocks:
    """PostgreSQL's session locks, all on one connection."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._connection: sa.Connection | None = None
        self._held: set[str] = set()
        self._mutex = threading.Lock()

    def take(self, name: str) -> bool:
        with self._mutex:
            if name in self._held or not self._call("pg_try_advisory_lock", name):
                return False
            self._held.add(name)
            return True

    def is_held(self, name: str) -> bool:
        with self._mutex:
            if name in self._held:
                return True
            if free := self._call("pg_try_advisory_lock_shared", name):
                self._call("pg_advisory_unlock_shared", name)
            return not free

    def keep(self) -> None:
        with self._mutex:
            self._ask(sa.literal(True))

    def release(self, name: str) -> None:
        with self._mutex, suppress(StoreError):  # a lost connection has released it already
            if name in self._held:
                self._held.remove(name)
                self._call("pg_advisory_unlock", name)

    def close(self) -> None:
        if self._connection is not None:
            self._connection.invalidate()
            self._connection.close()
            self._connection = None

    def _call(self, function: str, name: str) -> bool:
        return self._ask(_locking(function, name))

    def _ask(self, question: sa.ColumnElement[Any]) -> bool:
        if self._connection is not None:
            with suppress(sa.exc.DBAPIError):
                return bool(self._connection.scalar(sa.select(question)))
            self.close()
        try:
            connection = self._engine.connect()
            self._connection = connection.execution_options(isolation_level="AUTOCOMMIT")
            self._connection.exec_driver_sql(_KEEPALIVES)
            # Whoever has taken one meanwhile has also replaced our token, which stops our writes.
            for name in list(self._held):
                if not self._connection.scalar(sa.select(_locking("pg_try_advisory_lock", name))):
                    self._held.remove(name)
            return bool(self._connection.scalar(sa.select(question)))
        except sa.exc.DBAPIError as error:
            self.close()
            raise StoreAway(f"Cannot reach the store: {error.orig}") from error


def _locking(function: str, name: str) -> sa.ColumnElement[Any]:
    key = int.from_bytes(sha256(name.encode()).digest()[:8], signed=True)
    call: sa.ColumnElement[Any] = getattr(sa.func, function)(sa.cast(key, sa.BigInteger))
    return call
