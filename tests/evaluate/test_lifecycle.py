import asyncio
import os
import shutil
import signal
import subprocess
import sys
import uuid
import venv
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from cladist.core.errors import EvaluatorFault, InputError
from cladist.core.evaluation import Command, Job, Purpose
from cladist.evaluate.harness import open_harness
from cladist.sandbox.processes import children
from cladist.worker.backend import open_backend
from cladist.worker.commands import WithCommands
from tests.evaluate.faults import frozen
from tests.evaluate.tasks import evaluate_once, job, make_task, processes_with, told, until

OWNER = """
import asyncio, signal, sys
from pathlib import Path
from tests.evaluate.tasks import evaluate_once, job, make_task
signal.signal(signal.SIGINT, lambda *_: None)
folder = Path(sys.argv[1])
task = make_task(folder, sandbox={"tier": sys.argv[2], "read": [str(folder / "signs")]})
print(asyncio.run(evaluate_once(task, job("", sys.stdin.read()))).metrics)
"""


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The harness's TMPDIR. Its name is in the environment of each of the harness's processes."""
    folder = tmp_path / uuid.uuid4().hex
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    (tmp_path / "signs").mkdir()
    return folder


def waiting(scratch, mark):
    """Return a candidate that shows that it runs, and ends once ``signs/go`` exists."""
    return frozen(
        f"subprocess.Popen(['sleep', '{mark}'], start_new_session=True)\n"
        f"while not os.path.exists('{scratch.parent}/signs/go'): time.sleep(0.02)",
        value=5,
    )


@pytest.fixture
def mark():
    return f"987.{uuid.uuid4().int % 10**12}"


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT])
async def test_nothing_outlives_our_process_and_ctrl_c_reaches_no_candidate(
    scratch, mark, tier, sent
):
    with subprocess.Popen(
        [sys.executable, "-c", OWNER, scratch.parent, tier],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parents[2],
        start_new_session=True,
        text=True,
    ) as owner:
        owner.stdin.write(waiting(scratch, mark))
        owner.stdin.close()
        await until(lambda: processes_with(mark))
        os.killpg(owner.pid, sent)
        if sent == signal.SIGINT:
            (scratch.parent / "signs/go").touch()
            assert owner.stdout.read() == "{'score': 5.0}\n"
    await until(lambda: not processes_with(scratch.name))
    assert not processes_with(mark)
    assert not list(scratch.iterdir())


async def test_cancelling_kills_the_candidate_and_frees_its_place(scratch, mark, tier):
    async with open_harness(make_task(scratch.parent, sandbox={"tier": tier})) as harness:
        running = asyncio.create_task(harness.evaluate(job("", waiting(scratch, mark))))
        await until(lambda: processes_with(mark))
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        assert not processes_with(mark)
        assert (await harness.evaluate(job())).metrics == {"score": 1}


@pytest.mark.parametrize("depth", [0, 1, 2, 3])
async def test_a_dead_warm_parent_is_replaced_and_no_candidate_is_blamed(
    scratch, mark, tier, depth
):
    task = make_task(scratch.parent, sandbox={"tier": tier, "read": ["../signs"]})
    async with open_harness(task) as harness:
        running = asyncio.create_task(harness.evaluate(job("", waiting(scratch, mark))))
        await until(lambda: processes_with(mark))
        (victim,) = set(children(os.getpid())) & set(processes_with(scratch.name))
        for _ in range(depth):
            victim = children(victim)[-1]
        os.kill(victim, signal.SIGKILL)
        (scratch.parent / "signs/go").touch()
        assert (await running).metrics == {"score": 5}
        assert (await harness.evaluate(job())).metrics == {"score": 1}
    await until(lambda: not processes_with(scratch.name))
    assert not list(scratch.iterdir())


async def test_a_candidate_that_keeps_killing_the_harness_fails_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("CLADIST_SANDBOX", "None")
    jobs = [job("", frozen("os.kill(os.getppid(), 9)")), job("", frozen("time.sleep(0.3)"))]
    async with open_harness(make_task(tmp_path, sandbox={"tier": "base"})) as harness:
        assert harness.sandbox == "none"
        killer, bystander = await asyncio.gather(*map(harness.evaluate, jobs))
    assert "died each time" in killer.error
    assert bystander.correct


def full_while(monkeypatch, condition):
    usage = shutil.disk_usage("/")
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: usage._replace(free=0 if condition() else 2**30)
    )


@pytest.mark.parametrize("mishap", ["raise OSError(28, 'No space')", "os.kill(os.getppid(), 9)"])
async def test_no_candidate_is_blamed_for_a_full_disk(scratch, monkeypatch, mishap):
    monkeypatch.setenv("CLADIST_SANDBOX", "none")
    async with open_harness(make_task(scratch.parent)) as harness:
        full_while(monkeypatch, lambda: True)
        with pytest.raises(EvaluatorFault, match=f"No space is left in {scratch}.*TMPDIR"):
            await harness.evaluate(job("", frozen(mishap)))
        assert (await harness.evaluate(job())).correct


async def test_a_candidate_that_fills_the_disk_fails_and_the_run_goes_on(scratch, monkeypatch):
    async with open_harness(make_task(scratch.parent)) as harness:
        full_while(monkeypatch, lambda: any(scratch.iterdir()))
        result = await harness.evaluate(job("", frozen("raise OSError(28, 'No space')")))
    assert "The disk was full" in result.error


@asynccontextmanager
async def agents_shell(task):
    async with open_backend(task, [], print) as backend:

        async def run(text):
            command = Job({}, Purpose.COMMAND, command=Command("x", task.files, text))
            return (await WithCommands(backend, backend, 60).evaluate(command)).output

        yield run


async def test_an_agents_command_outlives_the_processes_of_its_workspace(scratch, mark):
    async with agents_shell(make_task(scratch.parent)) as run:
        others = set(children(os.getpid()))
        running = asyncio.create_task(run(f"sleep {mark}; echo woken"))
        await until(lambda: processes_with(f"sleep\0{mark}"))
        (reaper,) = set(children(os.getpid())) - others
        first = processes_with(f"sleep\0{mark}")
        os.kill(children(reaper)[0], signal.SIGKILL)
        await until(lambda: running.done() or set(processes_with(f"sleep\0{mark}")) - set(first))
        for pid in set(processes_with(f"sleep\0{mark}")) - set(first):
            os.kill(pid, signal.SIGKILL)
        assert "woken" in (await running).text


async def test_an_agent_is_blamed_only_for_a_disk_that_it_has_filled(scratch, monkeypatch):
    async with agents_shell(make_task(scratch.parent)) as run:
        full_while(monkeypatch, lambda: any(scratch.glob("*/*/shell")))
        assert (await run("exit 28")).exit_code == 28
        full_while(monkeypatch, lambda: True)
        with pytest.raises(EvaluatorFault, match="No space is left"):
            await run("exit 28")


async def test_a_workspace_outlasts_being_stopped_and_continued(scratch):
    async with agents_shell(make_task(scratch.parent)) as run:
        others = set(children(os.getpid()))
        await run("mkdir built")
        (reaper,) = set(children(os.getpid())) - others
        (parent,) = children(reaper)
        for how in (signal.SIGSTOP, signal.SIGCONT):
            os.kill(parent, how)
            await asyncio.sleep(0.1)
        assert (await run("test -d built")).exit_code == 0


async def test_a_command_that_met_a_full_disk_is_run_again(scratch):
    async with agents_shell(make_task(scratch.parent)) as run:
        await run("touch ballast")
        output = await run("! test -e ballast || cp main.py /dev/full")
    assert (output.exit_code, output.text) == (0, "")


async def test_candidates_run_in_the_users_environment_without_cladist(tmp_path, tier, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    venv.create(tmp_path / ".venvs/own", symlinks=True)
    (site,) = tmp_path.glob(".venvs/own/lib/python*/site-packages")
    (site / "only_here.py").write_text("print(9)")
    evaluator = """
        from cladist import Candidate
        def score(program: Candidate):
            return float(program.run(["python", "-m", "only_here"]).stdout)
        """
    settings = {"evaluation": {"python": "~/.venvs/own/bin/python"}, "sandbox": {"tier": tier}}
    result = await evaluate_once(make_task(tmp_path, evaluator, **settings))
    assert result.metrics == {"score": 9}, told(result)


@pytest.mark.parametrize("tier", ["macos" if sys.platform == "linux" else "base", "strong"])
async def test_a_tier_that_cannot_be_had_is_refused(tmp_path, monkeypatch, tier):
    monkeypatch.setenv("CLADIST_SANDBOX", tier)
    with pytest.raises(InputError, match="CLADIST_SANDBOX"):
        await evaluate_once(make_task(tmp_path))


@pytest.mark.parametrize(
    ("name", "gpu"), [("docker", "--gpus=all"), ("podman", "--device=nvidia.com/gpu=all")]
)
async def test_a_container_engine_is_asked_for_a_closed_container(tmp_path, name, gpu):
    # A stand-in for the engine: it records its arguments and runs the command on this machine.
    engine = tmp_path / name
    engine.write_text(
        '#!/bin/sh\nprintf "%s\\n" "$@" > "$0.args"\n'
        f'while [ "$1" != image:1 ]; do shift; done; shift\nexec "{sys.executable}" "$@"\n'
    )
    engine.chmod(0o755)
    sandbox = {"image": "image:1", "engine": str(engine), "gpu": True, "env": ["A=private"]}
    task = make_task(tmp_path / "a,b", sandbox=sandbox)
    async with open_harness(task) as harness:
        assert harness.sandbox == "container"
        assert (await harness.evaluate(job())).metrics == {"score": 1}
    words = Path(f"{engine}.args").read_text().splitlines()
    root = task.scorer.root
    assert f'--mount=type=bind,"source={root}","target={root}",readonly' in words
    assert {"--network=none", "--read-only", "--cap-drop=ALL", "--env=A", gpu} <= set(words)
