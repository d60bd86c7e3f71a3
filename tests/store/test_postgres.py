"""PostgreSQL servers as operators really set them up."""

import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from cladist.core.attempts import Proposal
from cladist.core.errors import InputError, StoreError
from cladist.core.task import Task
from cladist.store.store import Store
from tests.store.conftest import program, scoring


def administer(url, *statements):
    with psycopg.connect(url, autocommit=True) as server:
        for statement in statements:
            server.execute(statement)


def test_a_role_that_may_not_create_tables_is_told_so(postgres_url):
    administer(
        postgres_url, "CREATE ROLE guest LOGIN", "REVOKE CREATE ON SCHEMA public FROM PUBLIC"
    )
    url = postgres_url.replace("postgres@", "guest@")
    with pytest.raises(StoreError, match="permission denied for schema public"):
        Store(url)
    administer(postgres_url, "REVOKE ALL ON SCHEMA public FROM PUBLIC")
    with pytest.raises(StoreError, match="no schema"):
        Store(url)


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_an_encoding_that_cannot_hold_every_reply_is_refused(
    postgres_url, postgres_socket, encoding
):
    name = encoding.lower()
    administer(postgres_url, f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
    with pytest.raises(InputError, match=f"{encoding}.*createdb"):
        Store(f"postgresql://postgres@/{name}?host={postgres_socket}")


def test_the_clients_own_encoding_does_not_matter(postgres_url, monkeypatch):
    monkeypatch.setenv("PGCLIENTENCODING", "LATIN1")
    with Store(postgres_url) as store:
        assert store.create(Task(name="π ≈ 3", files={})).experiment().title == "π ≈ 3"


@pytest.mark.parametrize("url", ["me:hunter2@/db?host={}", "me@/db?host={}&password=hunter2"])
def test_no_message_shows_the_password(url, tmp_path):
    with pytest.raises(StoreError, match="Cannot use the store") as caught:
        Store(f"postgresql://{url.format(tmp_path)}")
    assert "hunter2" not in str(caught.value)


def test_writers_take_turns_whatever_the_default_isolation(postgres_url, monkeypatch):
    monkeypatch.setenv("PGOPTIONS", "-c default_transaction_isolation=serializable")
    with Store(postgres_url) as store, ThreadPoolExecutor(4) as threads:
        records = store.create(Task(name="task", files=program(0)))
        added = [Proposal(program(value), "") for value in range(20)]
        list(threads.map(lambda it: records.attempts.add(it, scoring(1)), added))
        assert records.experiment().programs == 20


def test_a_lock_outlasts_the_servers_patience_with_idle_sessions(postgres_url, monkeypatch):
    with Store(postgres_url) as owner, Store(postgres_url) as other:
        monkeypatch.setenv("PGOPTIONS", "-c idle_session_timeout=1000")
        with owner.database.read():  # so that the lock needs a new connection
            assert owner.database.locks.take("lock")
        time.sleep(1.2)
        assert not other.database.locks.take("lock")
