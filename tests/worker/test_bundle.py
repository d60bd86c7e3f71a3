from dataclasses import replace
from pathlib import Path

import pytest

from cladist.compat.load import load_task
from cladist.core.errors import InputError
from cladist.core.evaluation import Job
from cladist.evaluate.harness import open_harness
from cladist.worker import bundle
from cladist.worker.bundle import pack, unpack
from tests.runs import write_task

READS_DATA = """
    from pathlib import Path

    def score(program):
        here = Path(__file__).parent
        return sum(int((here / name).read_text()) for name in ("data/a.txt", "inside", "outside"))
"""


@pytest.fixture
def node(tmp_path):
    (folder := tmp_path / "node").mkdir()
    return folder


async def test_a_task_scores_where_its_folder_is_gone(tmp_path, node):
    folder = write_task(tmp_path / "task", READS_DATA, config='sandbox.read = ["data"]')
    (folder / "data").mkdir()
    (folder / "data" / "a.txt").write_text("3")
    (folder / "inside").symlink_to(folder / "data" / "a.txt")
    (tmp_path / "common.txt").write_text("10")
    (folder / "outside").symlink_to("../common.txt")
    packed = pack(load_task(folder, {}))
    folder.rename(tmp_path / "gone")

    task = unpack(packed, node)
    async with open_harness(task) as harness:
        assert (await harness.evaluate(Job(task.files))).metrics == {"score": 16}


def test_keys_stores_and_environments_stay_behind(tmp_path, node):
    folder = write_task(tmp_path / "task")
    for name in (".env", "runs.db", ".git/config", "venv/pyvenv.cfg"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("secret")
    unpack(pack(load_task(folder, {}), [folder / "runs.db"]), node)
    assert {path.name for path in (node / "task").iterdir()} == {
        "evaluator.py",
        "initial_program.py",
    }


def test_a_built_in_problem_is_found_in_the_nodes_own_installation(node):
    packed = pack(task := load_task("circle-packing", {}))
    elsewhere = Path("/opt/cladist")
    moved = {
        name: elsewhere / getattr(task.scorer, name).relative_to(packed.package)
        for name in ("root", "script")
    }
    theirs = task.model_copy(update={"scorer": task.scorer.model_copy(update=moved)})
    assert packed.archive is None
    assert unpack(replace(packed, task=theirs, package=elsewhere), node).scorer == task.scorer


def test_a_folder_past_the_limit_is_refused(tmp_path):
    task = load_task(folder := write_task(tmp_path / "task"), {})
    with (folder / "huge.bin").open("wb") as file:
        file.truncate(bundle.MAX_BYTES)
    with pytest.raises(InputError, match=r"over the limit of 500 MB.*sandbox\.read"):
        pack(task)
