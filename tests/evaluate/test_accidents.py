"""What befalls the task or the machine in mid-run is never a candidate's failure."""

import asyncio
import os
import shutil
import signal

import pytest

from cladist.core.errors import EvaluatorFault, InputError
from cladist.evaluate.harness import open_harness
from cladist.sandbox.processes import children
from tests.evaluate.faults import frozen
from tests.evaluate.tasks import evaluate_once, job, make_task, processes_with, until

EVALUATOR = """
    import pathlib
    HERE = pathlib.Path(__file__).parent
    def score(program):
        data = [HERE / "own.txt", HERE.parent / "shelf/far.txt"]
        return program.call("f") + sum(int(path.read_text()) for path in data)
    """
CHILD = job("def f(): return 2")


@pytest.fixture
def task(tmp_path):
    beside = {"own.txt": "10", "../shelf/far.txt": "100", "notes.txt": ""}
    return make_task(tmp_path, EVALUATOR, beside=beside, sandbox={"read": ["../shelf"]})


@pytest.mark.parametrize("name", ["own.txt", "../shelf/far.txt", "evaluator.py"])
async def test_a_changed_or_deleted_file_pauses_until_it_is_back(task, name):
    path = task.scorer.root / name
    text = path.read_text()
    async with open_harness(task) as harness:
        path.write_text(f"{text}0")
        with pytest.raises(EvaluatorFault, match=f"{path.name} was changed"):
            await harness.evaluate(CHILD)
        path.unlink()
        with pytest.raises(EvaluatorFault, match=f"{path.name} was moved or deleted"):
            await harness.evaluate(CHILD)
    path.write_text(text)
    assert (await evaluate_once(task, CHILD)).metrics == {"score": 112}


async def test_files_that_the_evaluator_never_reads_may_change(task):
    async with open_harness(task) as harness:
        for name, text in {"notes.txt": "more", "main.py": "", "own.txt": "10", "new": ""}.items():
            (task.scorer.root / name).write_text(text)
            assert (await harness.evaluate(CHILD)).metrics == {"score": 112}


async def test_a_moved_folder_is_named_with_its_cure(task, tmp_path):
    async with open_harness(task) as harness:
        shutil.move(task.scorer.root, tmp_path / "elsewhere")
        with pytest.raises(EvaluatorFault, match=r"task was moved or deleted.*--task FOLDER"):
            await harness.evaluate(CHILD)
    with pytest.raises(InputError, match="ae experiment resume EXP --task FOLDER"):
        await evaluate_once(task)


async def test_a_harness_that_dies_with_any_program_blames_none(tmp_path):
    evaluator = "import os\ndef score(program):\n    os.kill(os.getppid(), 9)"
    with pytest.raises(EvaluatorFault, match="even with the initial program"):
        await evaluate_once(make_task(tmp_path, evaluator, sandbox={"tier": "none"}), CHILD)


async def test_time_during_which_all_was_stopped_is_no_timeout(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    task, mark = make_task(tmp_path, evaluation={"timeout": 2}), f"0.5{os.getpid()}"
    async with open_harness(task) as harness:
        slow = job("", frozen(f"subprocess.run(['sleep', '{mark}'])"))
        running = asyncio.create_task(harness.evaluate(slow))
        await until(lambda: processes_with(mark))
        ours = [*set(children(os.getpid())) & set(processes_with(str(tmp_path)))]
        for pid in ours:
            ours += children(pid)
            os.kill(pid, signal.SIGSTOP)
        await asyncio.sleep(2.2)
        for pid in ours:
            os.kill(pid, signal.SIGCONT)
        assert (await running).metrics == {"score": 999}
