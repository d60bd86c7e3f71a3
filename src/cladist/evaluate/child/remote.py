"""The scorer's side of the candidate's processes. Nothing that they send is trusted."""

from __future__ import annotations

import fcntl
import os
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from cladist.evaluate.child.connection import Connection
from cladist.evaluate.child.faults import Failure
from cladist.sandbox import frames, processes
from cladist.sandbox.policy import MB

_SET_PIPE_SIZE, _PIPE_BYTES = 1031, 2**18  # Python 3.9 has no fcntl.F_SETPIPE_SZ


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
        self._launching, self._connecting = threading.Lock(), threading.Lock()
        self._connection: Connection | None = None

    def _launch(self, request: object, fds: Sequence[int]) -> int:
        """Return a socket that tells of the process's end. Closing it kills the process."""
        status, far_end = processes.socket_pair()
        with self._launching:
            processes.hand_over(self._launcher, request, [far_end, *fds])
        processes.close(far_end, *fds)
        return status

    def start_python(self) -> tuple[int, int, Callable[[bool], str]]:
        """Start a Python process. Return its two pipes, and a function that ends it."""
        link, far_end = processes.socket_pair()
        # A round trip on pipes takes half the time that it takes on a socket.
        (reader, replies), (requests, writer) = _wide_pipe(), _wide_pipe()
        processes.hand_over(link, None, [requests, replies])
        status = self._launch(None, [far_end])
        processes.close(link, requests, replies)

        def end(gone: bool) -> str:
            try:
                return processes.describe_exit(frames.receive(status)["returncode"]) if gone else ""
            finally:
                processes.close(reader, writer, status)

        return reader, writer, end

    def connect(self) -> Connection:
        return Connection(*self.start_python())

    @property
    def python(self) -> Connection:
        """The process that serves this evaluation. One that has ended is replaced."""
        with self._connecting:
            if self._connection is None or not self._connection.open:
                self._connection = self.connect()
            return self._connection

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


def _wide_pipe() -> tuple[int, int]:
    reader, writer = os.pipe()
    if sys.platform == "linux":
        with suppress(OSError):  # the user's pipes may have reached their limit
            fcntl.fcntl(writer, _SET_PIPE_SIZE, _PIPE_BYTES)
    return reader, writer


def _feed(fd: int, data: bytes) -> None:
    try:
        frames.write(fd, data)
    except BrokenPipeError:
        pass  # a command need not read its input
    finally:
        os.close(fd)
