"""Answers the system calls that a filter hands over: it records paths, and guards attributes.

Landlock does not govern modes, owners and times. Without read-only mounts, the supervisor makes
such a change itself, on the file that it has checked, so that no link can be swapped meanwhile.
"""

from __future__ import annotations

import errno
import fcntl
import os
import select
import socket
import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cladist.sandbox import frames, linux, seccomp

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_REQUEST, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_CONTINUE, _AT_CWD, _NO_FOLLOW = 1, -100, 0x100
_MOST_PATHS = 500_000
_ATTACH, _REPORT = b"+", b"?"

Trace = dict[str, list[str]]
"""The paths that processes tried to ``read``, ``list`` and ``write``. A sandbox adds those that
were refused, as ``not_read`` and ``not_written``, and as ``named`` the reads with links left in."""


def attach(link: int, program: bytes) -> None:
    """Put this process, and all that descend from it, under the supervisor."""
    listener = linux.filter_and_listen(program)
    try:
        with socket.socket(socket.AF_UNIX, fileno=os.dup(link)) as sender:
            socket.send_fds(sender, [_ATTACH], [listener])
    finally:
        os.close(listener)  # or the calls would wait for us to answer them


def take_trace(link: int) -> Trace:
    os.write(link, _REPORT)
    trace: Trace = frames.receive(link)
    return trace


class Supervisor:
    """Runs in an ancestor of the confined processes, which may read their memory."""

    def __init__(self, link: int, writable: Sequence[Path]) -> None:
        self._link = socket.socket(socket.AF_UNIX, fileno=link)
        self._writable = tuple(f"{path}/" for path in writable)
        self._names = seccomp.supervised_names()
        self._paths: dict[str, set[str]] = {"read": set(), "list": set(), "write": set()}

    def serve(self) -> None:
        """Return when the sandbox's owner has gone."""
        poll = select.poll()
        poll.register(self._link, select.POLLIN)
        while True:
            for fd, event in poll.poll():
                if fd == self._link.fileno():
                    word, listeners, *_ = socket.recv_fds(self._link, 1, 1)
                    if not word:
                        return
                    for listener in listeners:
                        poll.register(listener, select.POLLIN)
                    if word == _REPORT:
                        frames.send(fd, {kind: list(it) for kind, it in self._paths.items()})
                        self._paths = {kind: set() for kind in self._paths}
                elif event & select.POLLIN:
                    with suppress(FileNotFoundError):  # the caller has been killed
                        self._answer(fd)
                else:
                    poll.unregister(fd)
                    os.close(fd)

    def _answer(self, listener: int) -> None:
        request = bytearray(_REQUEST.size)
        fcntl.ioctl(listener, _RECEIVE, request)
        token, pid, _, number, _, _, *args = _REQUEST.unpack(request)
        name, error = self._names[number], 0
        try:
            (self._record if name in seccomp.TRACED else self._change)(pid, name, args)
        except OSError as refusal:
            error = refusal.errno or errno.EPERM
        except (OverflowError, ValueError, struct.error):
            error = errno.EINVAL
        answer = (0, _CONTINUE) if name in seccomp.TRACED else (-error, 0)
        fcntl.ioctl(listener, _SEND, _RESPONSE.pack(token, 0, *answer))

    def _record(self, pid: int, name: str, args: list[int]) -> None:
        folder, address, flags = args[:3] if name.startswith("openat") else (_AT_CWD, *args[:2])
        if name == "openat2":
            (flags,) = struct.unpack("Q", _peek(pid, flags, 8))
        elif name in ("execve", "creat"):
            flags = os.O_CREAT if name == "creat" else 0
        path = _text(pid, address)
        if not path.startswith("/"):
            path = f"{Path(_descriptor(pid, folder)).readlink()}/{path}"
        kinds = ["write"] if flags & (os.O_ACCMODE | os.O_CREAT) else []
        if flags & os.O_DIRECTORY:
            kinds = ["list"]
        elif not flags & (os.O_TRUNC | os.O_EXCL):
            kinds.append("read")
        for kind in kinds if not flags & os.O_PATH else ():
            if len(self._paths[kind]) < _MOST_PATHS:
                self._paths[kind].add(path)

    def _change(self, pid: int, name: str, args: list[int]) -> None:
        if name in ("fchmod", "fchown"):
            folder, address, values = args[0], 0, args[1:]
        elif name.endswith(("at", "at2")):
            folder, address, values = args[0], args[1], args[2:]
        else:
            folder, address, values = _AT_CWD, args[0], args[1:]
        flags = {"fchmodat2": values[1], "utimensat": values[1], "fchownat": values[2]}
        follows = name != "lchown" and not flags.get(name, 0) & _NO_FOLLOW
        path = _text(pid, address) if address else ""
        for own in ("/proc/self/", "/proc/thread-self/"):
            path = f"/proc/{pid}/{path[len(own) :]}" if path.startswith(own) else path
        if not path.startswith("/"):
            follows = follows or not path
            path = _descriptor(pid, folder) + (f"/{path}" if path else "")
        fd = os.open(path, os.O_PATH | (0 if follows else os.O_NOFOLLOW))
        try:
            held = Path(f"/proc/self/fd/{fd}")
            if not f"{held.readlink()}/".startswith(self._writable):
                raise PermissionError(errno.EPERM, "outside the sandbox")
            if "chmod" in name:
                held.chmod(values[0] & 0o1777)
            elif "chown" in name:
                os.chown(held, _signed(values[0]), _signed(values[1]))
            else:
                linux.set_times(held, _times(pid, name, values[0]) if values[0] else None)
        finally:
            os.close(fd)


def _times(pid: int, name: str, address: int) -> bytes:
    """Return a call's two times, each as seconds and nanoseconds."""
    if name == "utime":
        read, written = struct.unpack("2q", _peek(pid, address, 16))
        return struct.pack("4q", read, 0, written, 0)
    read, part, written, other = struct.unpack("4q", _peek(pid, address, 32))
    scale = 1 if name == "utimensat" else 1000
    return struct.pack("4q", read, part * scale, written, other * scale)


def _signed(word: int) -> int:
    return (word + 2**31) % 2**32 - 2**31


def _descriptor(pid: int, fd: int) -> str:
    return f"/proc/{pid}/cwd" if _signed(fd) == _AT_CWD else f"/proc/{pid}/fd/{_signed(fd)}"


def _peek(pid: int, address: int, size: int) -> bytes:
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address)
    finally:
        os.close(memory)


def _text(pid: int, address: int) -> str:
    return os.fsdecode(_peek(pid, address, 4096).partition(b"\0")[0])
