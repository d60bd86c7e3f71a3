"""A store meets another release. The next format is made up here."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from cladist.core.errors import InputError, StoreError
from cladist.store import migrations
from cladist.store.store import Store
from tests.store.conftest import evaluate, program, scoring

NOW = migrations.FORMATS[-1]
# SQLite can drop a constraint only by building the table again.
REVISION = f"""
import sqlalchemy as sa
from alembic import op

revision, down_revision = "next", "{NOW}"

def upgrade():
    with op.batch_alter_table("experiments") as table:
        table.alter_column("title", nullable=True)
        table.add_column(sa.Column("added", sa.Text))
"""
on_sqlite = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)


@pytest.fixture
def upgrade(tmp_path, monkeypatch):
    """Return a function that makes this the next release."""

    def install(revision=REVISION):
        scripts = shutil.copytree(Path(migrations.__file__).parent, tmp_path / "100% scripts")
        (scripts / "versions/next.py").write_text(revision)
        monkeypatch.setattr(migrations, "_SCRIPTS", scripts)
        monkeypatch.setattr(migrations, "FORMATS", (*migrations.FORMATS, "next"))

    return install


def shape(store):
    with store.database.read() as connection:
        columns = [column["name"] for column in sa.inspect(connection).get_columns("experiments")]
        found = connection.scalar(sa.text("SELECT version_num FROM cladist_format"))
    return found, "added" in columns


def test_a_migration_keeps_every_row_and_the_cascades(store_url, records, upgrade):
    number = evaluate(records, 5, scoring(5))
    upgrade()
    with Store(store_url) as newer:
        assert shape(newer) == ("next", True)
        assert newer.find("first").history.entry(number).files == program(5)
        newer.delete(records.id)
        with newer.database.read() as connection:
            assert connection.scalar(sa.text("SELECT count(*) FROM attempts")) == 0


def test_a_migration_that_fails_changes_nothing(store_url, store, records, upgrade):
    upgrade(f"{REVISION}    raise KeyboardInterrupt\n")
    with pytest.raises(KeyboardInterrupt):
        Store(store_url)
    assert shape(store) == (NOW, False)
    assert records.history.entry(0).files == program(0)


@on_sqlite
def test_the_older_release_opens_the_backup(store_url, records, upgrade, tmp_path, monkeypatch):
    number = evaluate(records, 5, scoring(5))  # so far, only in the write-ahead log
    backups = tmp_path / "store.db-backups"
    assert not backups.exists()
    upgrade()
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda url: Store(url).close(), [store_url] * 3))
    [backup] = backups.iterdir()
    assert backup.name == f"format-{NOW}.db"
    assert backups in records.scope.database.files  # which no candidate may read

    monkeypatch.setattr(migrations, "FORMATS", migrations.FORMATS[:-1])
    with Store(str(backup)) as older:
        assert shape(older) == (NOW, False)
        assert older.find("first").history.entry(number).files == program(5)


@on_sqlite
def test_without_a_backup_there_is_no_migration(store_url, store, upgrade, tmp_path):
    (tmp_path / "store.db-backups").touch()
    upgrade()
    with pytest.raises(StoreError, match="left untouched"):
        Store(store_url)
    assert shape(store) == (NOW, False)


def test_a_newer_file_keeps_every_byte(tmp_path):
    Store(str(file := tmp_path / "store.db")).close()
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE cladist_format SET version_num = '99'")
    before = file.read_bytes()
    with pytest.raises(InputError, match="format 99"):
        Store(str(file))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
