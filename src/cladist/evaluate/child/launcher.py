"""The launcher: starts a candidate's processes when its scorer asks, and measures them."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from cladist.evaluate.child import runner
from cladist.sandbox import frames, processes
from cladist.sandbox.confinement import CHECK_EVERY_S, Sandbox
from cladist.sandbox.policy import MB

_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Launcher:
    def __init__(self, sandbox: Sandbox, watchdog: int, *, has_limits: bool = True) -> None:
        self._has_limits = has_limits
        self._sandbox, self._watchdog = sandbox, watchdog
        self._running: dict[int, tuple[int, float]] = {}
        """For each process: the socket that waits for its end, and when it started."""

    def serve(self) -> None:
        sandbox = self._sandbox
        while True:
            where, (requests, out, err) = processes.take_over(self._watchdog)
            limit, sandbox.tracing = None, where["traced"]
            with suppress(*processes.GONE):  # the scorer has ended
                limit = self.attend(requests, where["folder"], where["main"], out, err)
            sandbox.end_processes()
            frames.send(self._watchdog, [limit, sandbox.take_trace()])
            sandbox.clear()
            processes.close(requests, out, err, *(fd for fd, _ in self._running.values()))
            self._running.clear()

    def attend(self, requests: int, folder: str, main: str, out: int, err: int) -> str:
        """Serve one scorer. Return only if the candidate passes a limit."""
        sandbox = self._sandbox
        while not (limit := sandbox.excess() if self._has_limits else None):
            waiting = {fd: pid for pid, (fd, _) in self._running.items()}
            events = processes.ready(
                [requests, sandbox.exits, self._watchdog, *waiting], CHECK_EVERY_S
            )
            if self._watchdog in events:
                raise EOFError
            for fd in waiting.keys() & events:  # the scorer has given up on it
                processes.kill_group(waiting[fd])
            if sandbox.exits in events:
                self._report_exits()
            if requests in events:
                request, (status, *fds) = processes.take_over(requests)
                started = time.perf_counter()
                if request is None:
                    work = partial(self._run_python, main, folder, fds[0])
                    pid = sandbox.spawn(work, (0, out, err), fds)
                else:
                    pid = sandbox.spawn(partial(processes.execute, folder, **request), fds)
                self._running[pid] = (status, started)
                processes.close(*fds)
        return limit

    def _run_python(self, main: str, folder: str, channel: int) -> None:
        self._sandbox.cap_allocations()
        runner.serve(Path(folder, main), Path(folder), channel)

    def _report_exits(self) -> None:
        now = time.perf_counter()
        os.read(self._sandbox.exits, 4096)
        for pid, (code, usage) in processes.reap().items():
            if pid in self._running:
                status, started = self._running.pop(pid)
                self._sandbox.ended(pid)
                with suppress(*processes.GONE):
                    frames.send(status, _measures(code, now - started, usage))
                os.close(status)


def _measures(code: int, wall_s: float, usage: Any) -> dict[str, float]:
    return {
        "returncode": code,
        "wall_s": wall_s,
        "cpu_s": usage.ru_utime + usage.ru_stime,
        "peak_memory_mb": usage.ru_maxrss * _MAXRSS_BYTES / MB,
    }
