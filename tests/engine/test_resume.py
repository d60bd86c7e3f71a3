"""Paid work survives Ctrl-C, SIGKILL and a full disk."""

import json
import os
import resource
import signal
import threading

import pytest

import cladist
from cladist.core.experiment import Phase
from cladist.store.attempts import Attempts
from tests.llm.server import model_server
from tests.runs import (
    SERIAL,
    ae,
    ae_process,
    counting,
    evolve,
    in_turn,
    model_flags,
    parent_value,
    rewrite,
    stored,
    wait_until,
    write_task,
)

CONCURRENCY = 3


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path / "task")


def history(name):
    with stored(name) as records:
        return list(records.history.entries(list(Phase)))


def gated(script, free):
    """Answer the first ``free`` calls, and hold the others until the event is set."""
    release, calls = threading.Event(), iter(range(10**6))

    def reply(prompt):
        if next(calls) >= free:
            release.wait(120)
        return script(prompt)

    return reply, release


def test_sigkill_loses_only_the_calls_in_flight(task):
    kills = (1, 14, 37, 59)
    with model_server(counting()) as server:
        flags = [*model_flags(server), f"--concurrency={CONCURRENCY}", "--max-programs=70"]
        command = ["run", task, "--name=x", *flags]
        for calls in kills:
            with ae_process(*command) as process:
                wait_until(lambda calls=calls: len(server.requests) >= calls)
                os.killpg(process.pid, signal.SIGKILL)
            command = ["experiment", "resume", "x"]
        summary = ae(*command, "--json").json

    entries = history("x")
    assert (summary["programs"], summary["model_calls"], summary["failed"]) == (70, 69, 0)
    assert [entry.phase for entry in entries] == [Phase.COMPLETED] * 70
    assert len({entry.evaluation.score for entry in entries}) == 70
    assert len(server.requests) - 69 <= len(kills) * CONCURRENCY


def test_a_reply_that_was_stored_but_not_yet_used_is_not_bought_again(task, monkeypatch):
    def die(*_, **__):
        raise OSError("No space left on device")

    with model_server(counting()) as server:
        with monkeypatch.context() as patch:
            patch.setattr(Attempts, "record", die)
            flags = [*model_flags(server), "--max-programs=2", "--name=x"]
            assert ae("run", task, *flags).code == 1
        summary = ae("experiment", "resume", "x", "--json").json
    assert (summary["best_score"], summary["model_calls"], len(server.requests)) == (2, 1, 1)


def test_a_store_that_cannot_grow_stops_the_run_with_the_cure(task):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, resource.RLIM_INFINITY))

    with model_server(counting()) as server:
        flags = [*model_flags(server), f"--concurrency={CONCURRENCY}", "--max-programs=60"]
        with ae_process("run", task, "--name=x", *flags, preexec_fn=limit_files) as process:
            _, err = process.communicate()
        assert process.returncode == 1
        assert "ae experiment resume x" in err
        assert "Traceback" not in err
        summary = ae("experiment", "resume", "x", "--json").json
    assert (summary["programs"], summary["model_calls"], summary["failed"]) == (60, 59, 0)
    assert len(server.requests) == 59


def test_the_first_ctrl_c_finishes_the_work_in_flight(task):
    reply, release = gated(counting(), free=2)
    with model_server(reply) as server:
        flags = [*model_flags(server), f"--concurrency={CONCURRENCY}", "--max-programs=9", "--json"]
        with ae_process("run", task, "--name=x", *flags) as process:
            wait_until(lambda: len(server.requests) == 2 + CONCURRENCY)
            os.killpg(process.pid, signal.SIGINT)
            wait_until(lambda: "Finishing" in process.stderr.readline())
            release.set()
            summary = json.loads(process.communicate()[0])
        assert (process.returncode, summary["state"]) == (130, "PAUSED")
        assert (summary["programs"], len(server.requests)) == (3 + CONCURRENCY, 2 + CONCURRENCY)
        assert ae("experiment", "resume", "x", "--json").json["programs"] == 9


def test_the_second_ctrl_c_stops_at_once(task):
    reply, release = gated(counting(), free=0)
    with model_server(reply) as server:
        with ae_process("run", task, "--name=x", *model_flags(server), "--max-programs=4") as run:
            wait_until(lambda: server.requests)
            os.killpg(run.pid, signal.SIGINT)
            wait_until(lambda: "Finishing" in run.stderr.readline())
            os.killpg(run.pid, signal.SIGINT)
            _, err = run.communicate(timeout=60)
        assert (run.returncode, "Traceback" in err, "resume x" in err) == (130, False, True)
        assert ae("experiment", "describe", "x", "--json").json["state"] == "PAUSED"
        release.set()
        assert ae("experiment", "resume", "x", "--json").json["programs"] == 4


def test_a_live_run_can_be_steered_and_stopped_but_not_taken_over(task, tmp_path):
    mine = tmp_path / "mine.py"
    mine.write_text((task / "initial_program.py").read_text().replace("= 1", "= 10_000_000"))
    with model_server(counting()) as server:
        flags = [*model_flags(server), "--max-programs=100000", "--json"]
        with ae_process("run", task, "--name=x", *flags) as process:
            wait_until(lambda: server.requests)
            refused = ae("experiment", "resume", "x")
            assert (refused.code, "another process" in refused.err) == (2, True)
            assert ae("experiment", "delete", "x").code == 2
            assert ae("experiment", "hint", "x", "Think of primes.").code == 0
            assert ae("program", "add", "x", mine).code == 0
            wait_until(lambda: "primes" in (last := server.prompts[-1]) and "10_000_000" in last)
            assert ae("experiment", "stop", "x").code == 0
            summary = json.loads(process.communicate()[0])
    assert (process.returncode, summary["stop_reason"], summary["best_score"]) == (
        0,
        "stopped",
        1e7,
    )
    assert summary["model_calls"] == len(server.requests)


def test_a_serial_run_repeats_even_across_a_resume(task):
    def script(prompt):
        return rewrite(f"VALUE = {parent_value(prompt) * 0.5 + len(prompt) % 97 / 7}")

    def run(name, seed, first):
        flags = ["--concurrency=1", "--workers=1", f"--seed={seed}", "--max-programs=12"]
        with model_server(first) as server:
            flags += [*model_flags(server)[:4], "--name", name]
            if ae("run", task, *flags).code:
                assert ae("experiment", "resume", name).code == 0
        return [(entry.plan, entry.files, entry.phase) for entry in history(name)]

    calls = iter(range(10**6))
    whole = run("a", 5, script)
    assert whole == run("b", 5, lambda prompt: 401 if next(calls) == 6 else script(prompt))
    assert whole != run("c", 6, script)


def test_a_run_can_start_from_an_earlier_best(task):
    evolve(task, in_turn(rewrite("VALUE = 7")), max_programs=2, name="earlier", **SERIAL)
    result = cladist.evolve(task, start_from="earlier", max_programs=2, quiet=True)
    assert (result.initial_score, result.best_score, result.programs) == (1, 7, 2)
