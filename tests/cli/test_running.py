"""Whole runs, as users start them."""

import json
import os
import pty
import shlex
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

import cladist
from tests.runs import ae, ae_process, rewrite, write_task


@contextmanager
def mock_model(shared, *flags):
    command = [sys.executable, shared / "bench/mock_llm.py", "--port=0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as mock:
        try:
            url = f"http://127.0.0.1:{int(mock.stdout.readline())}/v1"
            yield ["--model=openai:mock", "--base-url", url, "--json"]
        finally:
            mock.kill()


def test_a_failing_model_costs_no_program_and_fails_no_evaluation(shared):
    with mock_model(shared, "--fail-rate=0.3") as flags:
        ran = ae("run", shared / "bench/task", *flags, "--max-programs=300", "--concurrency=16")
    assert (ran.code, ran.json["programs"], ran.json["failed"]) == (0, 300, 0)
    assert ran.json["verdict"] == "improved"


def test_the_first_run_needs_no_key_and_gives_a_valid_packing(home):
    with ae_process("run", "circle-packing", "--max-programs=60", "--seed=1", "--name=x") as run:
        out, err = run.communicate()
    assert (run.returncode, "--model" in err, "\x1b" in out + err) == (0, True, False)
    assert "Improved." in out
    assert f"{home}/results/x" in out
    [command] = [line for line in out.splitlines() if "problems verify" in line]
    verified = ae(*shlex.split(command, comments=True)[1:], "--json").json
    summary = ae("experiment", "describe", "x", "--json").json["summary"]
    assert verified["value"] == pytest.approx(summary["best_score"])
    assert (summary["model_calls"], summary["cost_usd"], summary["programs"]) == (0, 0, 60)


def test_a_terminal_gets_a_live_view_and_stdout_only_json(tmp_path):
    ours, theirs = pty.openpty()
    task = write_task(
        tmp_path, "import time\ndef score(p):\n    time.sleep(0.1)\n    return p.call('value')"
    )
    flags = ["--max-programs=12", "--workers=1", "--json"]
    with ae_process("run", task, *flags, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as run:
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                screen += chunk
        assert json.loads(run.communicate()[0])["programs"] == 12
    os.close(ours)
    assert all(word in screen.decode() for word in ("progress", "/12 programs", "spend", "▁"))


def test_any_program_can_be_the_model(tmp_path):
    (reply := tmp_path / "reply.md").write_text(rewrite("VALUE = 5"))
    model = f"command:cat {shlex.quote(str(reply))}"
    ran = ae(
        "run", write_task(tmp_path / "t"), "--model", model, "--max-calls=1", "--no-tune", "--json"
    )
    assert (ran.json["best_score"], ran.json["cost_usd"]) == (5, None)


async def test_evolve_works_inside_an_event_loop_and_as_a_coroutine(tmp_path):
    task = write_task(tmp_path)
    options = {"max_programs": 8, "seed": 1, "concurrency": 1, "workers": 1, "quiet": True}
    blocking, waiting = cladist.evolve(task, **options), await cladist.evolve_async(task, **options)
    assert blocking.files == waiting.files
    assert blocking.best_score > blocking.initial_score


def test_a_run_on_postgresql(tmp_path, postgres_url):
    task = write_task(tmp_path)
    assert (
        cladist.evolve(task, max_programs=20, store=postgres_url, name="x", quiet=True).programs
        == 20
    )
    resumed = ae(
        "experiment", "resume", "x", "--max-programs=25", "--store", postgres_url, "--json"
    )
    assert (resumed.json["programs"], resumed.json["verdict"]) == (25, "improved")
