"""A store of every released format opens whole, and its experiments go on.

``format-N.db.gz`` was written by the release that had format N, and is never made again. For a new
format, run ``python -m tests.promises.test_stores``.
"""

import gzip
import json
import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from cladist.core.access import Grant, Role
from cladist.store.migrations import FORMATS
from cladist.store.store import Store
from cladist.store.tokens import Tokens
from tests.llm.server import model_server
from tests.runs import SERIAL, ae, counting, evolve, in_turn, model_flags, rewrite, write_task

HERE = Path(__file__).parent
EVALUATOR = """
    def score(program):
        program.save("value.json", [value := program.call("value")])
        program.note("seen", f"VALUE is {value}")
        return value
"""
LOOKS = [
    "experiment describe old",
    "program list old",
    "program show old-3 --prompt",
    "results rejected old",
    "results patch old",
    "token list",
]


def look():
    return {command: ae(*command.split(), "--json").json for command in LOOKS}


def within(old, new):
    """Tell whether ``new`` has all of ``old``. A later release may add keys."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


@pytest.mark.parametrize("format", FORMATS)
def test_an_old_store_opens_whole_and_resumes(format, home, tmp_path, monkeypatch):
    (home / "cladist.db").write_bytes(
        gzip.decompress((HERE / f"format-{format}.db.gz").read_bytes())
    )
    assert within(json.loads((HERE / f"format-{format}.json").read_text()), look())
    assert ae("program", "save", "old-3", tmp_path / "saved").code == 0
    assert (tmp_path / "saved/artifacts/value.json").read_text() == "[0.5]"

    monkeypatch.chdir(write_task(tmp_path / "task", EVALUATOR))
    with model_server(counting()) as server:
        ran = ae("experiment", "resume", "old", "--max-programs=8", *model_flags(server), "--json")
    assert (ran.json["programs"], ran.json["verdict"]) == (8, "improved")
    assert "Stay positive." in server.prompts[0]


def write_fixture(folder):
    os.environ["CLADIST_HOME"] = str(folder)
    edits = [rewrite(f"VALUE = {value}") for value in ("1 / 0", 0.5, 1.5)]
    with pytest.warns(UserWarning, match="401"):
        script = in_turn("No.", "No.", *edits, 401)
        evolve(write_task(folder / "task", EVALUATOR), script, name="old", seed=1, **SERIAL)
    ae("experiment", "hint", "old", "Stay positive.")
    with Store(str(folder / "cladist.db")) as store:
        Tokens(store).create(Grant(Role.WORKER, "team"), "a label")
        task = (records := store.find("old")).task()
        anywhere = task.scorer.model_copy(update={"root": Path(), "script": Path("evaluator.py")})
        records.save_task(task.model_copy(update={"scorer": anywhere}))
    (HERE / f"format-{FORMATS[-1]}.json").write_text(json.dumps(look(), indent=1) + "\n")
    with closing(sqlite3.connect(folder / "cladist.db")) as database:
        database.execute("VACUUM")
    packed = gzip.compress((folder / "cladist.db").read_bytes(), mtime=0)
    with (HERE / f"format-{FORMATS[-1]}.db.gz").open("xb") as file:
        file.write(packed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_fixture(Path(scratch))
