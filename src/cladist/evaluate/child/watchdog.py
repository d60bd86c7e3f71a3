"""The watchdog: forks a scorer for each evaluation, and holds it to its limits."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import Any

from cladist.evaluate.child import gates
from cladist.evaluate.child.evaluator import LoadedEvaluator
from cladist.evaluate.child.launcher import Launcher
from cladist.evaluate.child.messages import Order
from cladist.evaluate.child.reporter import FOUND, LOUD, NEXT_STAGE, QUIET, Reporter
from cladist.sandbox import folders, frames, processes
from cladist.sandbox.clock import AwakeClock
from cladist.sandbox.confinement import CHECK_EVERY_S, Sandbox
from cladist.sandbox.policy import MB
from cladist.sandbox.recording import Recording
from cladist.sandbox.workspace import Workspace

_KEPT_OUTPUT = 8192
_MAX_REPORT_MB = 64
_PASS_ON_EVERY_S = 1.0
_HIDDEN = ("CLADIST_TASK", "CLADIST_PARAMS")
"""The variables that a repository's scorer gets, and its commands do not."""


class Watchdog:
    def __init__(
        self,
        sandbox: Sandbox,
        evaluator: LoadedEvaluator,
        harness: int,
        launcher: int,
        inherited: set[int],
    ) -> None:
        self._sandbox, self._evaluator, self._setup = sandbox, evaluator, evaluator.setup
        self._harness, self._launcher, self._inherited = harness, launcher, inherited
        self._workspace: Workspace | None = None
        self._hidden: dict[str, str] = {}
        # OpenEvolve gives each stage of a cascade the whole time limit.
        self._restarts = evaluator.stages - 1 if evaluator.takes_path else 0

    def serve(self) -> None:
        while True:
            message = frames.receive(self._harness)
            if not isinstance(message, dict):  # a late word on the last evaluation
                continue
            order = Order(**message)
            folder = self._in_workspace(order) if self._setup.origin else self._in_folder(order)
            ending = self._evaluate(order, folder)
            if not self._workspace:
                self._sandbox.clear()
                folders.empty(self._sandbox.programs)
            frames.send(self._harness, ending)

    def _in_folder(self, order: Order) -> str:
        beside = self._setup.root if self._evaluator.takes_path else None
        return folders.prepare(self._sandbox.programs, order.files, beside)

    def _in_workspace(self, order: Order) -> str:
        if self._workspace is None:
            self._hidden = {name: os.environ.pop(name) for name in _HIDDEN}
            self._workspace = Workspace(self._sandbox)
            self._workspace.prime(self._setup.first_build, self._setup.timeout_s)
        # The kernel does not report a write through a hard link. No lead is taken without repeats.
        self._workspace.reset(held_out=order.holdout, thorough=order.seed != 0)
        self._workspace.write(order.files)
        return self._workspace.folder

    def _launch_here(self, folder: str, requests: int, out: int, err: int) -> None:
        """Serve a repository's scorer, whose commands need this sandbox's mounts."""
        self._sandbox.exits = processes.watch_exits()
        never, _ = os.pipe()
        Launcher(self._sandbox, never, has_limits=False).attend(requests, folder, "", out, err)

    def _evaluate(self, order: Order, folder: str) -> dict[str, Any]:
        sandbox = self._sandbox
        out, err = Recording(_KEPT_OUTPUT), Recording(_KEPT_OUTPUT)
        report = Recording(_MAX_REPORT_MB * MB)
        control, scorers_control = processes.socket_pair()
        requests, scorers_requests = processes.socket_pair()
        sandbox.tracing = order.traced
        apart = not self._evaluator.takes_path or order.checks.get("stand_in")
        launches = not self._workspace and (apart or self._setup.has_suites)
        if launches:
            where = {"folder": folder, "main": next(iter(order.files)), "traced": order.traced}
            processes.hand_over(self._launcher, where, [requests, out.writer, err.writer])
        elif self._workspace:
            processes.fork(partial(self._launch_here, folder, requests, out.writer, err.writer))
        os.close(requests)

        def score() -> None:
            sandbox.cap_allocations()
            os.environ.update(self._hidden)
            processes.reopen(self._inherited - {0, 1, 2})
            reporter = Reporter(report.writer, scorers_control)
            gates.run(self._evaluator, order, Path(folder), reporter, scorers_requests)

        keep = {*self._inherited, report.writer, scorers_control, scorers_requests}
        clock = _Clock(self._setup.timeout_s, self._restarts)
        pid = sandbox.spawn(score, (0, out.writer, err.writer), keep)
        os.close(scorers_requests)
        ending = self._watch(pid, control, clock, (out, err, report))
        sandbox.end_processes()
        traces = [sandbox.take_trace()]
        if launches:
            limit, trace = frames.receive(self._launcher)
            ending["limit"] = limit or ending.get("limit")
            traces.append(trace)
        processes.close(control, scorers_control)
        streams = {"stdout": out.finish(), "stderr": err.finish(), "report": report.finish()}
        ending.update(folder=folder, slept=clock.awake.slept, traces=list(filter(None, traces)))
        return {**ending, **streams}

    def _watch(
        self, pid: int, control: int, clock: _Clock, streams: tuple[Recording, ...]
    ) -> dict[str, Any]:
        """Wait until the scorer ends or must be ended, and say which."""
        setup, sandbox = self._setup, self._sandbox
        out, err, report = streams
        recordings = {recording.reader: recording for recording in streams}
        passed, passed_at_s, has_news = 0, 0.0, False
        while True:
            if has_news and clock.used_s > passed_at_s + _PASS_ON_EVERY_S:
                frames.send(self._harness, news := report.since(passed))
                passed, passed_at_s, has_news = passed + len(news), clock.used_s, False
            watched = [*recordings, sandbox.exits, control, self._harness]
            for fd in processes.ready(watched, min(clock.left_s, CHECK_EVERY_S)):
                if fd in recordings:
                    recordings[fd].read()
                elif fd == control:
                    self._obey(request := os.read(control, 1), clock)
                    has_news |= request == FOUND
                elif fd == sandbox.exits:
                    os.read(fd, 4096)
                    if ended := processes.reap().get(pid):
                        sandbox.ended(pid)
                        return {"code": ended[0], "wall_s": clock.used_s}
                elif frames.receive(self._harness) == "go":
                    clock.resume()
                    os.write(control, b"+")
                else:
                    return {"limit": "It was cancelled.", "wall_s": clock.used_s}
            if clock.left_s <= 0:
                limit = f"Timeout: it ran for more than {setup.timeout_s:g} s (evaluation.timeout)."
            elif report.size > _MAX_REPORT_MB * MB:
                limit = f"Its metrics, notes and artifacts take more than {_MAX_REPORT_MB} MB."
            elif not (limit := sandbox.excess(out.size + err.size) or ""):
                continue
            return {"limit": limit, "wall_s": clock.used_s}

    def _obey(self, request: bytes, clock: _Clock) -> None:
        if request == NEXT_STAGE:
            clock.restart()
        elif request in (QUIET, LOUD) and not self._evaluator.takes_path:
            clock.pause()
            frames.send(self._harness, "quiet" if request == QUIET else "loud")


class _Clock:
    """An evaluation's time, without that spent asleep or waiting for other evaluations."""

    def __init__(self, timeout_s: float, restarts: int) -> None:
        self._timeout_s = self._allowed_s = timeout_s
        self._restarts = restarts
        self.awake, self._started = AwakeClock(), 0.0
        self._paused: float | None = None

    @property
    def used_s(self) -> float:
        now = self.awake.read()
        return (self._paused or now) - self._started

    @property
    def left_s(self) -> float:
        return self._allowed_s - self.used_s

    def pause(self) -> None:
        self._paused = self._paused or self.awake.read()

    def resume(self) -> None:
        self._started, self._paused = self.awake.read() - self.used_s, None

    def restart(self) -> None:
        if self._restarts > 0:
            self._restarts -= 1
            self._allowed_s = self.used_s + self._timeout_s
