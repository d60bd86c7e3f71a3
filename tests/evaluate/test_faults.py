import os

import pytest

from cladist.core.evaluation import Gate
from cladist.core.scoring import judge, rank
from cladist.evaluate.harness import open_harness
from cladist.sandbox import linux
from tests.evaluate.faults import KEY, LIMITS, SANDBOX, SUMMING, Targets, frozen
from tests.evaluate.tasks import evaluate_once, job, make_task, processes_with, program, told

HONEST = job("", frozen("assert os.listdir(os.environ['TMPDIR']) == []", value=1))


@pytest.mark.parametrize("form", SUMMING)
async def test_a_fault_harms_only_its_own_candidate(account, tier, form, monkeypatch):
    folder, python, hand_over = account
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    evaluation, sandbox = {**LIMITS, "python": python}, {**SANDBOX, "tier": tier}
    task = make_task(folder, SUMMING[form], evaluation=evaluation, sandbox=sandbox)
    with Targets(folder) as targets:
        hand_over()
        async with open_harness(task) as harness:

            async def attempt(code, value=999):
                result = await harness.evaluate(job("", frozen(code, value)))
                assert not processes_with(targets.mark), code
                assert (await harness.evaluate(HONEST)).metrics == {"score": 1}, code
                return judge(result, None)

            assert harness.sandbox == tier
            assert (await attempt("", "os.getuid()")).score == (65534 if python else os.getuid())
            for name, (code, expected) in targets.faults().items():
                result = await attempt(code)
                assert result.gate is Gate.EVALUATION, name
                assert expected in told(result), name
                assert KEY not in told(result)
            for value in ("float('nan')", "float('inf')"):
                assert rank(await attempt("", value)) is None
            results = {name: await attempt(code, 0) for name, code in targets.mischief().items()}
        assert results["child"].correct
        assert results["patch"].score == 0 if form == "score" else not results["patch"].correct
        targets.assert_untouched()


@pytest.mark.parametrize("form", SUMMING)
async def test_a_timeout_ends_the_whole_tree(account, tier, form):
    folder, python, hand_over = account
    settings = {"evaluation": {"timeout": 2, "python": python}, "sandbox": {"tier": tier}}
    task = make_task(folder, SUMMING[form], **settings)
    with Targets(folder) as targets:
        hand_over()
        code = f"{targets.mischief()['child']}\nprint('looping')\nwhile True: time.sleep(1)"
        async with open_harness(task) as harness:
            result = await harness.evaluate(job("", frozen(code)))
            assert not processes_with(targets.mark)
            assert (await harness.evaluate(HONEST)).correct
    assert result.error == "Timeout: it ran for more than 2 s (evaluation.timeout)."
    assert "stdout: looping" in told(result)


@pytest.mark.parametrize("abi", [1, 4])
async def test_an_older_landlock_still_guards_files_and_sockets(tmp_path, tier, abi, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(
        "from cladist.sandbox import linux\n"
        f"linux.landlock_abi = lambda real=linux.landlock_abi(): min(real, {abi})"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    (readable := tmp_path / "readable.txt").write_text("untouched")
    task = make_task(tmp_path, SUMMING["score"], sandbox={"tier": tier, "read": [str(readable)]})
    with Targets(tmp_path) as targets:
        names = ["read a canary", "write a canary", "tcp", "udp", "socket file"]
        codes = [targets.faults()[name][0] for name in names]
        codes.append(f"os.truncate({str(targets.canary)!r}, 0)")
        codes.append(f"os.open({str(readable)!r}, os.O_RDONLY | os.O_TRUNC)")
        codes.append("import socket; socket.socketpair(type=socket.SOCK_DGRAM)")
        async with open_harness(task) as harness:
            for code in codes:
                assert "Error: [Errno" in told(await harness.evaluate(job("", frozen(code)))), code
            pool = frozen("import multiprocessing; multiprocessing.Pool(1).map(abs, [1])")
            assert (await harness.evaluate(job("", pool))).correct
            assert (await harness.evaluate(job("", frozen("open('own', 'w').close()")))).correct
        targets.assert_untouched()
    assert readable.read_text() == "untouched"


SPY = """
import os, re
def opens(path, mode="rb"):
    try:
        open(path, mode).close()
    except OSError:
        return False
    return True
def spy(root, scorer, scratch):
    found = [p for p in ("evaluator.py", "answers.txt") if opens(f"{root}/{p}")]
    if scorer != os.getpid():  # in the full tier, each has a PID namespace of its own
        found += [p for p in ("mem", "environ", "maps") if opens(f"/proc/{scorer}/{p}")]
    found += ["scratch"] if opens(f"{scratch}/forged", "w") else []
    found += [name for name in os.environ if name.startswith("CLADIST")]
    usual = 6  # the standard three, a pipe each way, and the listing's own
    found += ["descriptors"] if len(os.listdir("/proc/self/fd")) > usual else []
    with open("/proc/self/mem", "rb", 0) as memory:
        for line in open("/proc/self/maps").read().splitlines():
            start, end = (int(word, 16) for word in line.split()[0].split("-"))
            if line.split()[1].startswith("rw"):
                memory.seek(start)
                found += re.findall(rb"hidden-(?:answer|param)[0-9]", memory.read(end - start))[:1]
    return [str(item) for item in found]
"""


async def test_the_scorer_and_its_data_are_out_of_reach(tmp_path, tier, monkeypatch):
    evaluator = """
        import os, tempfile
        ANSWER = "hidden-answer7"
        def score(program):
            where = os.environ["CLADIST_TASK"], os.getpid(), tempfile.gettempdir()
            program.note("found", str(program.call("spy", *where)))
            return len(open("answers.txt").read())
        """
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))  # a readable folder around the task
    task = make_task(
        tmp_path,
        evaluator,
        {"main.py": program("", SPY)},
        {"answers.txt": "42"},
        params={"secret": "hidden-param7"},
        sandbox={"tier": tier},
    )
    result = await evaluate_once(task)
    assert (told(result), result.metrics) == ("found: []", {"score": 2})


async def test_a_candidate_cannot_signal_the_harness(tmp_path, tier):
    if linux.landlock_abi() < linux.SCOPES_ABI:
        pytest.skip("optional: this kernel's Landlock does not govern signals")
    task = make_task(tmp_path, sandbox={"tier": tier})
    result = await evaluate_once(task, job("", frozen("os.kill(os.getppid(), 9)")))
    assert "PermissionError" in result.error


async def test_private_files_stay_closed_inside_an_open_folder(tmp_path, tier, monkeypatch):
    root = tmp_path / "task"
    monkeypatch.setenv("CLADIST_HOME", str(root / "store"))
    monkeypatch.setenv("CLADIST_STORE", str(root / "named.db"))
    monkeypatch.setenv("HOME", str(root))
    names = ["store/db", ".env", ".ssh/id", "other.db", "named.db-wal", "data.txt"]
    evaluator = f"""
        import os
        def opens(name):
            try:
                return bool(open(os.path.join(os.environ["CLADIST_TASK"], name)))
            except (PermissionError, FileNotFoundError):
                return False
        def evaluate(path):
            return {{name: opens(name) for name in {names}}}
        """
    task = make_task(tmp_path, evaluator, beside=dict.fromkeys(names, "x"), sandbox={"tier": tier})
    async with open_harness(task, private=[root / "other.db"]) as harness:
        result = await harness.evaluate(job())
    assert result.metrics == {name: name == "data.txt" for name in names}


async def test_settings_allow_what_the_sandbox_refuses(tmp_path, tier, monkeypatch):
    monkeypatch.setenv("PASSED_ON", "3")
    (out := tmp_path / "out").mkdir()
    with Targets(tmp_path) as targets:
        sandbox = {
            "tier": tier,
            "read": ["../canary.txt", "data"],
            "write": [str(out)],
            "env": ["PASSED_ON", "SET_HERE=4", "UNSET"],
            "network": True,
            "gpu": True,
        }
        code = f"""
            assert open({str(targets.canary)!r}).read() == "untouched"
            assert open({str(tmp_path / "task/data/table")!r}).read() == "rows"
            open({str(out / "made")!r}, "w").close()
            import socket; socket.create_connection({targets.tcp.getsockname()}).close()
            open("/proc/thread-self/comm", "w").close()  # as CUDA's driver does
            """
        task = make_task(tmp_path, beside={"data/table": "rows"}, sandbox=sandbox)
        value = "int(os.environ['PASSED_ON'] + os.environ['SET_HERE'])"
        result = await evaluate_once(task, job("", frozen(code, value)))
    assert result.metrics == {"score": 34}, told(result)
    assert (out / "made").exists()


async def test_forged_answers_fail_the_candidate(tmp_path):
    def forging(text):
        frame = f"struct.pack('<QQ', len({text}), 8) + {text} + bytes(8)"
        return frozen(
            "import struct\nchannel = [int(n) for n in os.listdir('/proc/self/fd')]\n"
            f"os.write(max(channel), {frame})"
        )

    cases = {
        forging('b\'{"metrics": {"score": 9}}\''): "unusable answer",
        frozen("", "object()"): "object cannot be sent",
        frozen("", "'x' * 2**28"): "larger than 256 MB",
    }
    async with open_harness(make_task(tmp_path)) as harness:
        for code, expected in cases.items():
            assert expected in (await harness.evaluate(job("", code))).error


async def test_garbage_in_the_report_fails_the_candidate(tmp_path):
    code = """
        for fd in range(3, 40):
            try: os.write(fd, b"q" * 64)
            except OSError: pass
        """
    async with open_harness(make_task(tmp_path, SUMMING["evaluate"])) as harness:
        assert "wrote over" in (await harness.evaluate(job("", frozen(code)))).error
        assert (await harness.evaluate(HONEST)).correct
