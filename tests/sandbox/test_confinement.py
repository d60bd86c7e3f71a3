"""What works as it does in a shell, and what stays closed all the same."""

import socket
import subprocess
import venv
from pathlib import Path

import pytest

from cladist.core.errors import InputError
from cladist.core.evaluation import Purpose
from cladist.evaluate.harness import open_harness
from cladist.runner.initial import first_evaluation
from cladist.runner.repository import vet_commands
from cladist.runner.tiers import step_to_full_tier
from cladist.sandbox import toolchains
from cladist.worker.backend import open_backend
from tests.evaluate.faults import frozen
from tests.evaluate.tasks import evaluate_once, job, make_task, need, program, told

only_full = pytest.mark.parametrize("tier", ["full"], indirect=True)


async def vet(task):
    async with open_backend(task) as backend:
        first = await first_evaluation(task, backend)
        await vet_commands(task, backend, first)
        return first


@only_full
async def test_writes_to_the_tasks_folder_and_tmp_succeed_and_are_thrown_away(account, tier):
    folder, python, hand_over = account
    evaluator = """
        import os
        def score(program):
            seen = len(open("log").read()) + os.path.exists("/tmp/cladist-litter")
            open("log", "a").write("more")
            open("/tmp/cladist-litter", "w").close()
            os.remove("evaluator.py")
            return seen
        """
    settings = {"evaluation": {"python": python}, "sandbox": {"tier": tier}}
    task = make_task(folder, evaluator, beside={"log": "abc"}, **settings)
    hand_over()
    async with open_harness(task) as harness:
        results = [await harness.evaluate(job()) for _ in range(2)]
    assert [each.metrics for each in results] == [{"score": 3}] * 2, told(results[0])
    assert (folder / "task/log").read_text() == "abc" and task.scorer.script.exists()
    assert not Path("/tmp/cladist-litter").exists()


@only_full
async def test_the_loopback_and_the_terminals_are_the_candidates_own(tmp_path, tier):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        code = f"""
            import socket
            server = socket.socket(); server.bind({ours.getsockname()}); server.listen()
            client = socket.create_connection(server.getsockname())
            server.accept()[0].close()
            assert os.ttyname(os.openpty()[1]) == "/dev/pts/0"
            """
        async with open_harness(make_task(tmp_path, sandbox={"tier": tier})) as harness:
            for _ in range(2):
                result = await harness.evaluate(job("", frozen(code)))
                assert result.correct, told(result)


async def test_modes_owners_and_times_change_only_inside(account, tier):
    folder, python, hand_over = account
    (canary := folder / "canary").touch(0o600)
    sandbox = {"tier": tier, "read": [str(canary)]}
    task = make_task(folder, evaluation={"python": python}, sandbox=sandbox)
    hand_over()
    before = canary.stat()
    code = f"""
        open("own", "w").close(); os.symlink({str(canary)!r}, "link")
        def change(path):
            done = 0
            for call, value in ((os.chmod, [0o700]), (os.utime, [(5, 5)]), (os.chown, [-1, os.getgid()])):
                try: call(path, *value); done += 1
                except OSError: pass
            return done
        opened = os.open({str(canary)!r}, os.O_RDONLY)
        assert not any(map(change, [{str(canary)!r}, "link", opened, f"/proc/self/fd/{{opened}}"]))
        assert change("own") == change(os.open("own", os.O_RDONLY)) == 3
        subprocess.run("cp -p own copy && touch -h link && tar cf t copy && tar xf t", shell=True, check=True)
        assert (os.stat("copy").st_mode & 0o777, os.stat("copy").st_mtime) == (0o700, 5)
        """  # noqa: E501
    result = await evaluate_once(task, job("", frozen(code)))
    assert result.correct, told(result)
    assert canary.stat().st_ctime_ns == before.st_ctime_ns


@pytest.mark.parametrize("opener", ["open(str(n), 'wb')", "tempfile.TemporaryFile()"])
async def test_a_candidates_files_have_a_total_limit(tmp_path, tier, opener):
    code = f"import tempfile\nfor file in (held := [{opener} for n in range(9)]):\n"
    code += "    file.write(bytes(2**20))\ntime.sleep(100)"
    task = make_task(tmp_path, sandbox={"tier": tier, "disk_mb": 4})
    assert "sandbox.disk_mb" in (await evaluate_once(task, job("", frozen(code)))).error


@pytest.mark.parametrize(("mode", "cure"), [("r", "sandbox.read"), ("a", "sandbox.write")])
async def test_a_refusal_that_the_evaluator_swallows_stops_the_start(tmp_path, tier, mode, cure):
    (data := tmp_path / "data.txt").write_text("7")
    evaluator = f"""
        def evaluate(path):
            try:
                return bool(open({str(data)!r}, {mode!r})) * 7
            except OSError:
                return 0.5
        """
    with pytest.raises(InputError, match=rf'{cure} = \["{data}"\]'):
        await vet(make_task(tmp_path, evaluator, sandbox={"tier": tier}))
    mended = {"tier": tier, cure.removeprefix("sandbox."): [str(data)]}
    assert (await vet(make_task(tmp_path, evaluator, sandbox=mended))).metrics == {"score": 7}


async def test_an_evaluator_that_starts_native_threads_is_loaded_for_each_program(tmp_path):
    source = "#include <pthread.h>\n#include <unistd.h>\nvolatile int ticks;\n"
    source += "void *tick(void *_) { for (;; usleep(1000)) ticks++; }\n"
    source += "void start(void) { pthread_t it; pthread_create(&it, 0, tick, 0); }\n"
    evaluator = """
        import ctypes, time
        pool = ctypes.CDLL(__file__.replace("evaluator.py", "pool.so"))
        pool.start()
        def score(program):
            before = ctypes.c_int.in_dll(pool, "ticks").value
            while ctypes.c_int.in_dll(pool, "ticks").value == before:
                time.sleep(0.01)
            return 1
        """
    task = make_task(tmp_path, evaluator, beside={"pool.c": source}, evaluation={"timeout": 10})
    build = [need("cc"), "-shared", "-fPIC", "-o", "pool.so", "pool.c"]
    subprocess.run(build, cwd=task.scorer.root, check=True)
    assert (await evaluate_once(task)).metrics == {"score": 1}


async def test_a_library_that_chose_its_cache_while_loading_can_write_there(tmp_path, tier):
    evaluator = """
        import os
        os.makedirs(cache := os.environ["NUMBA_CACHE_DIR"] + "/mine", exist_ok=True)
        def evaluate(path):
            open(cache + "/code", "x").close()
            return 1
        """
    async with open_harness(make_task(tmp_path, evaluator, sandbox={"tier": tier})) as harness:
        assert [(await harness.evaluate(job())).error for _ in range(2)] == [None, None]


@only_full
async def test_a_spawn_pool_works_in_the_task_folders_own_environment(tmp_path, tier):
    code = "import multiprocessing as m\nassert '/task/.venv' in sys.prefix\n"
    code += "with m.get_context('spawn').Pool(1) as pool: one = pool.apply(abs, [-1])"
    task = make_task(tmp_path, sandbox={"tier": tier}, evaluation={"timeout": 20})
    venv.create(task.scorer.root / ".venv", symlinks=True)
    result = await evaluate_once(task, job("", frozen(code, "one")))
    assert result.metrics == {"score": 1}, told(result)


HELD_OUT = """
    import runpy
    def evaluate(path):
        return runpy.run_path(path)["f"]() + len(open("usual.txt").read())
    def holdout(path):
        return runpy.run_path(path)["f"]() + len(open("held.txt").read())
    """
DATA = {"usual.txt": "ab", "held.txt": "unseen-inputs"}


async def test_held_out_files_are_closed_to_other_evaluations(tmp_path, tier):
    task = make_task(tmp_path, HELD_OUT, beside=DATA, sandbox={"tier": tier})
    names = ["held.txt", str(task.scorer.root / "held.txt")]
    async with open_harness(task) as harness:
        for name in names:
            spy = await harness.evaluate(job("", frozen(f"raise Exception(open({name!r}).read())")))
            assert "Errno" in spy.error and "unseen" not in told(spy)
        held = await harness.evaluate(job(purpose=Purpose.HOLDOUT))
        assert (held.metrics, (await harness.evaluate(job())).metrics) == (
            {"score": 14},
            {"score": 3},
        )


async def test_held_out_inputs_that_fail_or_would_be_shown_stop_the_start(tmp_path):
    files = {"main.py": program()}
    with pytest.raises(InputError, match=r"(?s)fails on the held-out inputs.*Mend holdout"):
        await vet(make_task(tmp_path, HELD_OUT, files, beside={"usual.txt": ""}))
    task = make_task(tmp_path, HELD_OUT, files, beside=DATA)
    with pytest.raises(InputError, match=r"held\.txt is read only by holdout"):
        await vet(task.model_copy(update={"context": DATA}))


def test_toolchains_get_their_settings_without_credentials(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in toolchains.MOVED_BY:
        monkeypatch.delenv(name, raising=False)
    texts = {
        ".npmrc": "registry=https://me:hush@mirror/\n//mirror/:_authToken=hush\n",
        ".cargo/config.toml": '[registries.mirror]\ntoken = "hush"\n',
        ".m2/settings.xml": "<id>mirror</id><servers>\n<password>hush</password>\n</servers>",
    }
    for name, text in {**texts, ".cargo/credentials.toml": "hush", ".m2/repository/a": ""}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    given = toolchains.settings_files()
    assert given.keys() == texts.keys() and [*toolchains.package_folders()] == [".m2/repository"]
    assert all("mirror" in text and "hush" not in text for text in given.values())


def test_the_step_to_the_full_tier_fits_the_machine(tmp_path):
    task = make_task(tmp_path)
    (kernel := tmp_path / "proc/sys/kernel").mkdir(parents=True)
    (kernel / "apparmor_restrict_unprivileged_userns").write_text("1\n")
    assert "apparmor_parser" in step_to_full_tier(task, "base", tmp_path)
    (tmp_path / ".dockerenv").touch()
    assert "--security-opt" in step_to_full_tier(task, "base", tmp_path)
    assert step_to_full_tier(task, "full", tmp_path) is None
