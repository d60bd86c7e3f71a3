"""The scorer's side of the candidate's processes. Nothing that they send is trusted."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cladist.evaluate.child.faults import Failure
from cladist.sandbox import frames, processes
from cladist.sandbox.policy import MB


@dataclass(frozen=True)
class Completed:
    """What a command printed and used."""

    stdout_bytes: bytes
    stderr: str
    returncode: int
    wall_s: float
    cpu_s: float
    peak_memory_mb: float

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")


class Remote:
    def __init__(self, launcher: int, output_mb: int) -> None:
        self._launcher, self._output_mb = launcher, output_mb
        self._launching, self._calling = threading.Lock(), threading.Lock()
        self._runner: tuple[int, int] | None = None

    def _launch(self, request: object, fds: Sequence[int]) -> int:
        """Return a socket that tells of the process's end. Closing it kills the process."""
        status, far_end = processes.socket_pair()
        with self._launching:
            processes.hand_over(self._launcher, request, [far_end, *fds])
        processes.close(far_end, *fds)
        return status

    def call(self, name: str, calls: Sequence[object]) -> tuple[list[Any], float]:
        """Return the values of these calls, and the seconds from asking to having the answer."""
        request = frames.encode([name, calls])
        with self._calling:
            try:
                frame, seconds = self._exchange(request)
                reply = frames.decode(frame)
            except frames.BadFrame as error:
                self._drop_runner()
                raise Failure(f"{name}() gave an unusable answer: {error}.") from None
        if isinstance(reply, dict) and "error" in reply:
            raise Failure(str(reply["error"]), str(reply.get("details", "")))
        values = reply.get("values") if isinstance(reply, dict) else None
        if not isinstance(values, list) or len(values) != len(calls):
            raise Failure(f"{name}() gave an unusable answer.")
        return values, seconds

    def _exchange(self, request: bytes) -> tuple[bytes, float]:
        if self._runner is None:
            channel, far_end = processes.socket_pair()
            self._runner = channel, self._launch(None, [far_end])
        channel, status = self._runner
        started = time.perf_counter()
        try:
            frames.write(channel, request)
            return frames.read(channel), time.perf_counter() - started
        except processes.GONE:
            ending = processes.describe_exit(frames.receive(status)["returncode"])
            self._drop_runner()
            raise Failure(f"The program {ending} before it answered.") from None

    def _drop_runner(self) -> None:
        processes.close(*self._runner or ())
        self._runner = None

    def run(
        self, command: Sequence[str], stdin: bytes, timeout_s: float | None, env: Mapping[str, str]
    ) -> Completed:
        (given, feed), (out, out_end), (err, err_end) = os.pipe(), os.pipe(), os.pipe()
        status = self._launch({"command": command, "env": env}, [given, out_end, err_end])
        threading.Thread(target=_feed, args=(feed, stdin), daemon=True).start()
        try:
            stdout, stderr = self._collect(command[0], status, (out, err), timeout_s)
            return Completed(stdout, stderr.decode(errors="replace"), **frames.receive(status))
        finally:
            processes.close(status, out, err)

    def _collect(
        self, name: str, status: int, pipes: Sequence[int], timeout_s: float | None
    ) -> list[bytes]:
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        outputs = {fd: bytearray() for fd in pipes}
        watched = {status, *pipes}
        while True:
            left_s = None if deadline is None else deadline - time.monotonic()
            events = processes.ready(watched, left_s)
            if events == [status]:
                return [bytes(output) for output in outputs.values()]
            if left_s is not None and left_s <= 0 and status not in events:
                raise Failure(f"Timeout: {name} ran for more than {timeout_s:g} s.")
            for fd in outputs.keys() & events:
                chunk = os.read(fd, 2**16)
                outputs[fd] += chunk
                if not chunk:
                    watched.remove(fd)
            if sum(map(len, outputs.values())) > self._output_mb * MB:
                raise Failure(f"{name} printed more than {self._output_mb} MB (sandbox.output_mb).")


def _feed(fd: int, data: bytes) -> None:
    try:
        frames.write(fd, data)
    except BrokenPipeError:
        pass  # a command need not read its input
    finally:
        os.close(fd)
