"""The watchdog: forks a scorer for each evaluation, and holds it to its limits."""

from __future__ import annotations

import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from cladist.evaluate.child import gates
from cladist.evaluate.child.evaluator import LoadedEvaluator
from cladist.evaluate.child.messages import Order
from cladist.evaluate.child.reporter import LOUD, NEXT_STAGE, QUIET, Reporter
from cladist.sandbox import folders, frames, processes
from cladist.sandbox.confinement import CHECK_EVERY_S, Sandbox
from cladist.sandbox.policy import MB
from cladist.sandbox.tree import Tree

BUILT = "built"
_KEPT_OUTPUT = 8192
_MAX_REPORT_MB = 64


class Recording:
    """The start and the end of what comes through a pipe."""

    def __init__(self, keep: int) -> None:
        self.reader, self.writer = os.pipe()
        self.size, self._keep, self._data = 0, keep, bytearray()

    def read(self) -> bool:
        chunk = os.read(self.reader, 2**16)
        self.size += len(chunk)
        self._data += chunk
        del self._data[self._keep : -self._keep]
        return bool(chunk)

    def finish(self) -> bytes:
        while processes.ready([self.reader], 0) and self.read():
            pass
        processes.close(self.reader, self.writer)
        return bytes(self._data)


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
        self._tree: Tree | None = None

    def serve(self) -> None:
        evaluate = self._in_tree if self._setup.origin else self._in_folder
        while True:
            message = frames.receive(self._harness)
            if isinstance(message, dict):  # anything else is a late word on the last evaluation
                frames.send(self._harness, evaluate(Order(**message)))

    def _in_folder(self, order: Order) -> dict[str, Any]:
        beside = self._setup.root if self._evaluator.takes_path else None
        folder = folders.prepare(self._sandbox.programs, order.files, beside)
        ending = self._evaluate(order, folder)
        folders.empty(self._sandbox.programs)
        return ending

    def _in_tree(self, order: Order) -> dict[str, Any]:
        programs = self._sandbox.programs
        if self._tree is None:
            tree = Tree(self._setup.root, programs, programs.with_name(BUILT))
            if self._setup.builds:
                ending = self._evaluate(replace(order, blocks={}, priming=True), tree.folder)
                if ending["limit"]:
                    tree.close()
                    return ending
                tree.keep()
            self._tree = tree
        # The kernel does not report a write through a hard link. No lead is taken without repeats.
        self._tree.reset(thorough=order.seed != 0)
        self._tree.write(order.files)
        return self._evaluate(order, self._tree.folder)

    def _evaluate(self, order: Order, folder: str) -> dict[str, Any]:
        out, err = Recording(_KEPT_OUTPUT), Recording(_KEPT_OUTPUT)
        report = Recording(_MAX_REPORT_MB * MB)
        control, scorers_control = processes.socket_pair()
        requests, scorers_requests = processes.socket_pair()
        apart = not self._evaluator.takes_path or order.checks.get("stand_in")
        launches = apart or self._setup.has_suites
        if launches:
            where = {"folder": folder, "main": next(iter(order.files))}
            processes.hand_over(self._launcher, where, [requests, out.writer, err.writer])
        os.close(requests)

        def score() -> None:
            self._sandbox.cap_allocations()
            processes.reopen(self._inherited - {0, 1, 2})
            reporter = Reporter(report.writer, scorers_control)
            gates.run(self._evaluator, order, Path(folder), reporter, scorers_requests)

        keep = {*self._inherited, report.writer, scorers_control, scorers_requests}
        pid = self._sandbox.spawn(score, (0, out.writer, err.writer), keep)
        os.close(scorers_requests)
        ending = self._watch(pid, control, out, err, report)
        self._sandbox.clear()
        if launches:
            ending["limit"] = frames.receive(self._launcher) or ending.get("limit")
        processes.close(control, scorers_control)
        streams = {"stdout": out.finish(), "stderr": err.finish(), "report": report.finish()}
        return {**ending, **streams, "folder": folder}

    def _watch(
        self, pid: int, control: int, out: Recording, err: Recording, report: Recording
    ) -> dict[str, Any]:
        """Wait until the scorer ends or must be ended, and say which."""
        setup, sandbox = self._setup, self._sandbox
        recordings = {recording.reader: recording for recording in (out, err, report)}
        # OpenEvolve gives each stage of a cascade the whole time limit.
        restarts = self._evaluator.stages - 1 if self._evaluator.takes_path else 0
        clock = _Clock(setup.timeout_s, restarts)
        while True:
            watched = [*recordings, sandbox.exits, control, self._harness]
            for fd in processes.ready(watched, min(clock.left_s, CHECK_EVERY_S)):
                if fd in recordings:
                    recordings[fd].read()
                elif fd == control:
                    self._obey(os.read(control, 1), clock)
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
            elif out.size + err.size > setup.output_mb * MB:
                limit = f"It printed more than {setup.output_mb} MB of output (sandbox.output_mb)."
            elif report.size > _MAX_REPORT_MB * MB:
                limit = f"Its metrics, notes and artifacts take more than {_MAX_REPORT_MB} MB."
            elif not (limit := sandbox.excess() or ""):
                continue
            return {"limit": limit, "wall_s": clock.used_s}

    def _obey(self, request: bytes, clock: _Clock) -> None:
        if request == NEXT_STAGE:
            clock.restart()
        elif request in (QUIET, LOUD) and not self._evaluator.takes_path:
            clock.pause()
            frames.send(self._harness, "quiet" if request == QUIET else "loud")


class _Clock:
    """An evaluation's time, without that spent waiting for other evaluations."""

    def __init__(self, timeout_s: float, restarts: int) -> None:
        self._timeout_s = self._allowed_s = timeout_s
        self._restarts = restarts
        self._started = time.monotonic()
        self._paused: float | None = None

    @property
    def used_s(self) -> float:
        return (self._paused or time.monotonic()) - self._started

    @property
    def left_s(self) -> float:
        return self._allowed_s - self.used_s

    def pause(self) -> None:
        self._paused = self._paused or time.monotonic()

    def resume(self) -> None:
        self._started, self._paused = time.monotonic() - self.used_s, None

    def restart(self) -> None:
        if self._restarts > 0:
            self._restarts -= 1
            self._allowed_s = self.used_s + self._timeout_s
