"""A run outlasts its terminal and its database."""

import fcntl
import os
import pty
import signal
import sqlite3
import subprocess
import termios
import threading
from contextlib import closing, suppress

import psycopg
import pytest

from cladist.store import database
from tests.engine.test_resume import gated
from tests.llm.server import model_server
from tests.runs import AE, ae, ae_process, counting, model_flags, wait_until, write_task


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path / "task")


def summary():
    return ae("experiment", "describe", "x", "--json").json["summary"]


def test_a_terminal_that_closes_loses_no_reply(task, home):
    ours, theirs = pty.openpty()
    reply, release = gated(counting(), free=2)

    def own_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    with model_server(reply) as server:
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        flags = ["--name=x", *model_flags(server), "--concurrency=3"]
        with ae_process("run", task, *flags, preexec_fn=own_terminal, **streams) as process:
            os.close(theirs)
            wait_until(lambda: len(server.requests) == 5)
            os.close(ours)
            process.send_signal(signal.SIGHUP)  # as its shell does too
            threading.Timer(0.5, release.set).start()
            process.wait(60)
    assert (summary()["stop_reason"], summary()["model_calls"]) == ("interrupted", 5)
    assert "VALUE = 6" in (home / "results/x/initial_program.py").read_text()


@pytest.mark.parametrize("stream", ["unread", "broken", "closed"])
def test_a_stream_that_takes_nothing_stops_no_work(task, stream):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, b"x" * 4096)
    os.set_blocking(writer, True)
    if stream == "broken":
        os.close(reader)
    command = [*AE, "run", task, "--name=x", "--max-programs=5"]
    closes = (lambda: os.closerange(0, 3)) if stream == "closed" else None
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=writer, preexec_fn=closes)
    assert (done.returncode, summary()["programs"]) == (0, 5)


def test_a_killed_run_is_shown_as_paused_with_its_cure_and_its_calls_in_flight(task):
    reply, release = gated(counting(), free=0)
    priced = "name=openai:mock,input_price=0,output_price=1000000,max_output_tokens=2"
    with model_server(reply) as server:
        flags = ["--name=x", "--model", priced, "--base-url", server.url, "--concurrency=3"]
        with ae_process("run", task, *flags, "--no-tune") as process:
            wait_until(lambda: len(server.requests) == 3)
            assert summary()["state"] == "RUNNING"
        process.wait()
        release.set()
    [listed] = ae("experiment", "list", "--json").json
    assert (listed["state"], listed["stopReason"], summary()["cost_usd"]) == ("PAUSED", "died", 6)
    assert "ae experiment resume x" in ae("experiment", "describe", "x").out


def test_replies_wait_out_a_locked_sqlite_file(task, home, monkeypatch):
    monkeypatch.setattr(database, "_BUSY_TIMEOUT_S", 0.05)
    edit, held = counting(), threading.Event()

    def lock():
        with closing(sqlite3.connect(home / "cladist.db", timeout=30)) as other:
            other.execute("BEGIN IMMEDIATE")
            held.set()
            threading.Event().wait(1)

    def script(prompt):
        if len(server.requests) == 2:
            threading.Thread(target=lock).start()
            held.wait()
        return edit(prompt)

    with model_server(script) as server:
        ran = ae("run", task, *model_flags(server), "--max-programs=5", "--concurrency=1", "--json")
    assert (ran.code, ran.json["model_calls"], len(server.requests)) == (0, 4, 4)
    assert "Waiting for the store" in ran.err


def test_a_run_waits_for_postgresql_and_takes_its_lock_again(task, postgres_url, monkeypatch):
    monkeypatch.setenv("CLADIST_STORE", postgres_url)
    name = postgres_url.partition("@/")[2].partition("?")[0]
    first, release = gated(counting(), free=1)
    last = threading.Event()

    def script(prompt):
        return (len(server.requests) < 4 or last.wait(120)) and first(prompt)

    with (
        model_server(script) as server,
        psycopg.connect(postgres_url.replace(name, "postgres"), autocommit=True) as admin,
    ):
        flags = ["--name=x", *model_flags(server), "--max-programs=5", "--concurrency=2"]
        with ae_process("run", task, *flags) as process:
            wait_until(lambda: len(server.requests) == 3)
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            kill = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
            admin.execute(kill, [name])
            release.set()
            wait_until(lambda: "Waiting for the store" in process.stderr.readline())
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
            wait_until(lambda: len(server.requests) == 4 and summary()["state"] == "RUNNING")
            assert ae("experiment", "delete", "x").code == 2
            last.set()
            assert process.wait(60) == 0
    assert summary()["model_calls"] == len(server.requests) == 4
