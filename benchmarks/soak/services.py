"""A PostgreSQL and a server of the soak's own, which it may restart."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from machine import is_postgres

_AS_ANOTHER_USER = ["unshare", "--map-user=1", "--map-group=1"]  # PostgreSQL refuses root


class Services:
    def __init__(self, folder: Path, model_url: str) -> None:
        debian = map(str, Path("/usr/lib/postgresql").glob("*/bin"))
        path = os.pathsep.join([os.environ["PATH"], *debian])
        self._tools, self._folder = Path(shutil.which("initdb", path=path)).parent, folder
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        self.store = f"postgresql://soak@/postgres?host={folder}"
        self._model_url = model_url
        self._postgres("initdb", "-A", "trust", "-N", "-U", "soak", "-E", "UTF8", "--no-locale")
        self.start_postgres()
        self.start_server()

    def start_postgres(self) -> None:
        options = f"-c listen_addresses='' -k {self._folder}"
        self._postgres("pg_ctl", "-o", options, "-l", self._folder / "postgres.log", "-w", "start")

    def stop_postgres(self) -> None:
        self._postgres("pg_ctl", "-m", "fast", "-w", "stop")

    def start_server(self) -> None:
        flags = [f"--port={self._port}", "--model=openai:mock", f"--base-url={self._model_url}"]
        with (self._folder / "server.log").open("a") as log:
            self.server = subprocess.Popen(
                [sys.executable, "-m", "cladist", "serve", f"--store={self.store}", *flags],
                env=os.environ | {"CLADIST_HOME": str(self._folder / "server")},
                stdout=log,
                stderr=log,
            )
        while self.server.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)):
                return
            time.sleep(0.1)
        raise SystemExit((self._folder / "server.log").read_text())

    def restart_server(self, how: signal.Signals) -> None:
        self.server.send_signal(how)
        self.server.wait()
        self.start_server()

    def owns(self, pid: int) -> bool:
        return pid == self.server.pid or is_postgres(pid)

    def _postgres(self, tool: str, *arguments: object) -> None:
        command = [*_AS_ANOTHER_USER, self._tools / tool, "-D", self._folder / "data", *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
