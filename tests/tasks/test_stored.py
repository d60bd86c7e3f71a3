import json
import sys
from pathlib import Path

import pytest

import cladist
from cladist.compat.load import load_task
from cladist.core.errors import InputError
from cladist.core.task import Task
from cladist.tasks.template import write_template

INSTALL = str(Path(cladist.__file__).resolve().parent)


def peer_task(folder):
    (folder / "initial_program.py").write_text("x = 1\n")
    (folder / "evaluator.py").write_text("def evaluate(path):\n    return 1\n")
    (folder / "config.yaml").write_text("max_iterations: 5\n")
    return folder


@pytest.mark.parametrize("target", [lambda _: "circle-packing", peer_task])
def test_a_stored_task_holds_no_path_into_the_install(target, tmp_path):
    task = load_task(target(tmp_path), {"evaluation": {"python": sys.executable}})
    stored = json.dumps(task.model_dump(mode="json"))
    assert INSTALL not in stored and sys.executable not in stored
    assert Task.model_validate(json.loads(stored)).model_dump() == task.model_dump()


def test_the_projects_own_environment_stays_a_path(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", python := str(tmp_path / ".venv/bin/python"))
    task = load_task(peer_task(tmp_path), {"evaluation": {"python": python}})
    assert task.model_dump(mode="json")["settings"]["evaluation"]["python"] == python


def test_a_task_follows_its_folder(tmp_path):
    def load(folder):
        paths = {"python": str(folder / ".venv/bin/python")}
        return load_task(folder, {"evaluation": paths, "sandbox": {"read": [str(folder), "/usr"]}})

    write_template("constructor", old := tmp_path / "a" / "task")
    task = load(old)
    (tmp_path / "a").rename(tmp_path / "b")
    assert task.moved_to(new := tmp_path / "b" / "task") == load(new)
    with pytest.raises(InputError, match=r"no .*evaluator\.py"):
        task.moved_to(tmp_path)
