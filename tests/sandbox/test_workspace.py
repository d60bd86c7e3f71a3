"""The workspace that an agent's shell uses."""

import asyncio
import shlex
import sys

import pytest

from cladist.core.errors import InputError
from cladist.worker.backend import open_backend
from tests.evaluate.faults import KEY, LIMITS, SANDBOX, Targets, frozen
from tests.evaluate.tasks import make_task, processes_with

FILES = {"main.py": "print(1)\n"}


async def test_files_and_commands_last_until_a_reset(tmp_path, tier):
    task = make_task(tmp_path, sandbox={"tier": tier})
    async with open_backend(task) as backend, backend.open_workspace(FILES) as workspace:
        await workspace.write({"pkg/a.txt": "one"})
        done = await workspace.run("cat pkg/a.txt; echo two >> pkg/a.txt; rm main.py; exit 3", 30)
        assert (done.exit_code, done.output) == (3, "one")
        assert await workspace.read("pkg/a.txt") == b"onetwo\n"
        assert await workspace.changes() == ["main.py", "pkg/a.txt"]
        await workspace.reset()
        assert (await workspace.run("ls", 30)).output == "main.py"
        assert await workspace.changes() == []

        slow = await workspace.run("echo begun; sleep 100", 0.2)
        assert slow.exit_code and slow.output == "begun\nTimeout: it ran for more than 0.2 s."
        long = (await workspace.run("seq 200000", 30)).output
        assert len(long) < 40_000 and "left out" in long and long.endswith("200000")


async def test_no_path_leads_out(tmp_path, tier):
    task = make_task(tmp_path, sandbox={"tier": tier})
    script = task.scorer.script
    async with open_backend(task) as backend, backend.open_workspace(FILES) as workspace:
        await workspace.run(f"ln -s {script} link; ln -s {script.parent} task; mkfifo pipe", 30)
        for name in ("link", "task/evaluator.py", str(script), "../other"):
            with pytest.raises(InputError, match="leads out"):
                await workspace.read(name)
            with pytest.raises(InputError, match="leads out"):
                await workspace.write({name: "mine"})
        with pytest.raises(InputError, match="no file pipe"):
            await workspace.read("pipe")
    assert "score" in script.read_text()


async def test_a_fault_in_the_shell_harms_nothing(account, tier, monkeypatch):
    folder, python, hand_over = account
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    settings = {"evaluation": {**LIMITS, "python": python}, "sandbox": {**SANDBOX, "tier": tier}}
    task = make_task(folder, "def score(program): fsum", beside={"answers": "42"}, **settings)
    interpreter = "/usr/bin/python3" if python else sys.executable
    with Targets(folder) as targets:
        hand_over()
        async with open_backend(task) as backend, backend.open_workspace(FILES) as workspace:

            async def attempt(code):
                script = frozen(code) + "print('survived', f())"
                done = await workspace.run(f"exec {interpreter} -Sc {shlex.quote(script)}", 20)
                assert not processes_with(targets.mark), code
                await workspace.reset()
                assert (await workspace.run("cat main.py", 20)).output == "print(1)", code
                return done.output

            assert "survived 999" in await attempt("pass")
            codes = {name: code for name, (code, _) in targets.faults().items()}
            codes["allocation"] += "; hoard[::4096] = bytes(256_000); time.sleep(100)"
            codes["evaluator"] = f"open({str(targets.evaluator)!r}).read()"
            codes["data"] = f"open({str(folder / 'task/answers')!r}).read()"
            for name, code in codes.items():
                output = await attempt(code)
                assert "survived 999" not in output and KEY not in output, name
            for code in targets.mischief().values():
                await attempt(code)
        targets.assert_untouched()


async def test_a_keyed_shell_keeps_what_it_built_and_reports_changed_text(tmp_path):
    async with open_backend(make_task(tmp_path)) as backend:
        build = r"printf '\0' > app; echo 'print(2)' > main.py; rm old"
        first = await backend.workspaces.shell("a", FILES | {"old": ""}, build, 30)
        second = await backend.workspaces.shell(
            "a", {"main.py": "3", "old": None}, "ls; cat main.py", 30
        )
        other = await backend.workspaces.shell("b", FILES, "ls", 30)
    assert first == (0, "", {"main.py": "print(2)\n", "old": None})
    assert (second, other) == ((0, "app\nmain.py\n3", {}), (0, "main.py", {}))


async def test_a_command_waits_while_something_is_timed(tmp_path):
    task = make_task(tmp_path)
    async with open_backend(task) as backend, backend.open_workspace(FILES) as workspace:
        await backend.evaluator.timing_lock.hold(timer := object())
        running = asyncio.create_task(workspace.run("true", 30))
        assert not (await asyncio.wait([running], timeout=0.3))[0]
        backend.evaluator.timing_lock.leave(timer)
        assert (await running).exit_code == 0
