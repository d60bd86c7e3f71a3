"""A real PostgreSQL on a socket of its own."""

import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.tools import require


@pytest.fixture(scope="session")
def postgres_socket():
    debian = map(str, Path("/usr/lib/postgresql").glob("*/bin"))
    tools = Path(require("initdb", os.pathsep.join([os.environ["PATH"], *debian]))).parent
    folder = Path(tempfile.mkdtemp(prefix="cladist-pg-"))
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    if user:
        shutil.chown(folder, user)

    def run(tool, *arguments):
        command = [tools / tool, "-D", folder / "data", *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    run("initdb", "-A", "trust", "-N", "-U", "postgres", "-E", "UTF8", "--no-locale")
    options = f"-c listen_addresses='' -c fsync=off -k {folder}"
    run("pg_ctl", "-o", options, "-l", folder / "log", "-w", "start")
    yield folder
    run("pg_ctl", "-m", "immediate", "stop")
    shutil.rmtree(folder)


@pytest.fixture
def postgres_url(postgres_socket):
    """An empty database."""
    import psycopg

    name = f"test_{secrets.token_hex(4)}"
    with psycopg.connect(host=str(postgres_socket), user="postgres", autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
    return f"postgresql://postgres@/{name}?host={postgres_socket}"


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return request.getfixturevalue("postgres_url")
