"""What a candidate must not do, an agent's shell must not do either."""

import shlex
import sys

from cladist.worker.backend import open_backend
from tests.evaluate.conftest import no_forced_tier, tier  # noqa: F401
from tests.evaluate.faults import KEY, LIMITS, SANDBOX, SUMMING, Targets
from tests.evaluate.tasks import make_task, processes_with

ENDINGS = ("hard exit", "silent exit", "sys.exit", "segfault")


async def test_a_fault_harms_only_its_own_command(tmp_path, tier, monkeypatch):  # noqa: F811
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    settings = {"evaluation": LIMITS, "sandbox": {**SANDBOX, "tier": tier}}
    task = make_task(tmp_path, SUMMING["score"], **settings)
    with Targets(tmp_path) as targets:
        async with open_backend(task) as backend:

            async def run(code, timeout_s=30):
                script = shlex.quote(f"import os, subprocess, sys, time\n{code}")
                command = f"{sys.executable} -c {script}"
                exit_code, output, _ = await backend.workspaces.shell("a", {}, command, timeout_s)
                assert not processes_with(targets.mark), code
                assert KEY not in output
                assert (await backend.workspaces.shell("b", {}, "echo well", 30))[:2] == (
                    0,
                    "well",
                )
                return exit_code, output

            for name, (code, _) in targets.faults().items():
                if name not in ("key of the parent", "limit the parent"):  # that is its own shell
                    assert (await run(code))[0] or name in ENDINGS, name
            for code in targets.mischief().values():
                await run(code)
            spying = "print(*(open(it).read() for it in sys.argv[1:]))"
            assert (await run(f"sys.argv.append({str(targets.evaluator)!r}); {spying}"))[0]
            await run("os.system('cat /proc/*/environ')")
            assert (await run(f"{targets.mischief()['child']}\ntime.sleep(100)", 1))[0]
        targets.assert_untouched()


async def test_only_what_a_command_changed_comes_back(tmp_path):
    async with open_backend(make_task(tmp_path, SUMMING["score"])) as backend:

        async def changed(files, command):
            return (await backend.workspaces.shell("a", files, command, 30))[2]

        assert await changed({"a": "1"}, "echo 2 > b") == {"b": "2\n"}
        assert await changed({"a": "1"}, "true") == {}
        assert await backend.workspaces.read("a", {"a": "1", "c": "3"}, "c") == "3"
        assert await changed({"a": "1", "c": "3"}, "rm c; echo 4 > a") == {"a": "4\n", "c": None}
        assert await changed({"a": "1", "c": "3"}, "rm c") == {"c": None}
