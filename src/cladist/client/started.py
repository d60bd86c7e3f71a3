"""The tasks of the served runs that this machine has started, which the server never sees whole."""

from hashlib import sha256
from pathlib import Path

from cladist.client.profiles import write_secret
from cladist.core.home import home
from cladist.core.task import Task


class StartedHere:
    def __init__(self, server: str, id: str) -> None:
        self._path: Path = home() / "served" / sha256(f"{server} {id}".encode()).hexdigest()

    def task(self) -> Task | None:
        return Task.model_validate_json(self._path.read_bytes()) if self._path.exists() else None

    def save(self, task: Task) -> None:
        write_secret(self._path, task.model_dump_json())

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)
