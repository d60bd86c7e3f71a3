"""Forking, watching and ending process trees."""

from __future__ import annotations

import fcntl
import os
import select
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cladist.sandbox import frames

GONE = (EOFError, ConnectionError)
"""What reading or writing raises once the other process has ended."""


def fork(work: Callable[[], object]) -> int:
    """Do the work in a new process, which never returns to the caller."""
    flush()
    if pid := os.fork():
        return pid
    code = 1
    try:
        with suppress(*GONE):
            work()
        code = 0
    except BaseException:
        traceback.print_exc()
        raise
    finally:
        flush()
        os._exit(code)


def execute(folder: str, command: list[str], env: dict[str, str]) -> None:
    """Replace this process by a command."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.chdir(folder)
        os.environ.update(env)
        os.execvp(command[0], command)
    except (OSError, ValueError) as error:
        print(f"{command[0]}: {getattr(error, 'strerror', error)}", file=sys.stderr, flush=True)
        os._exit(127)


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):  # candidates close and replace them
            stream.flush()


def open_descriptors() -> set[int]:
    listed = [int(name) for name in os.listdir("/dev/fd")]  # noqa: PTH208 (runs for each candidate)
    found = set()
    for fd in listed:
        with suppress(OSError):  # the listing's own descriptor
            os.get_inheritable(fd)
            found.add(fd)
    return found


def close_others(keep: Collection[int]) -> None:
    """Close every descriptor but these and the standard three."""
    close(*(open_descriptors() - {0, 1, 2, *keep}))


def reopen(fds: Iterable[int]) -> None:
    """Give inherited files a position of their own, so that reading them disturbs no other fork."""
    for fd in fds:
        with suppress(OSError):  # not a file, or not one that this process may open
            if fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
                position = os.lseek(fd, 0, os.SEEK_CUR)
                held = f"/proc/self/fd/{fd}"
                own = os.open(held if os.fstat(fd).st_nlink == 0 else os.path.realpath(held), 0)
                os.lseek(own, position, os.SEEK_SET)
                os.dup2(own, fd, inheritable=False)
                os.close(own)


def close(*fds: int) -> None:
    for fd in fds:
        os.close(fd)


def socket_pair() -> tuple[int, int]:
    one, other = socket.socketpair()
    return one.detach(), other.detach()


def hand_over(fd: int, value: object, fds: Sequence[int]) -> None:
    """Send a value and copies of some descriptors through a socket."""
    with socket.socket(socket.AF_UNIX, fileno=os.dup(fd)) as link:
        socket.send_fds(link, [b"+"], fds)
    frames.send(fd, value)


def take_over(fd: int) -> tuple[Any, list[int]]:
    with socket.socket(socket.AF_UNIX, fileno=os.dup(fd)) as link:
        fds = socket.recv_fds(link, 1, 8)[1]
    return frames.receive(fd), fds


def ready(readers: Iterable[int], timeout_s: float | None = None) -> list[int]:
    """Wait for descriptors that can be read, or whose other end has closed."""
    poll = select.poll()
    for fd in readers:
        poll.register(fd, select.POLLIN)
    return [fd for fd, _ in poll.poll(None if timeout_s is None else max(timeout_s, 0) * 1000)]


def watch_exits() -> int:
    """Return a descriptor that becomes readable whenever a child ends."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    return reader


def unwatch_exits() -> None:
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)


def reap() -> dict[int, tuple[int, Any]]:
    """Return the exit code and resource usage of each child that has ended."""
    ended = {}
    with suppress(ChildProcessError):
        while (found := os.wait4(-1, os.WNOHANG))[0]:
            ended[found[0]] = (os.waitstatus_to_exitcode(found[1]), found[2])
    return ended


def kill_group(pid: int) -> None:
    """Kill a child that leads its own group, or is about to."""
    for target in (-pid, pid):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(target, signal.SIGKILL)


def children(pid: int) -> list[int]:
    """Return a process's children, where the system has ``/proc``."""
    found: list[int] = []
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            found += map(int, (thread / "children").read_bytes().split())
    return found


def descendants(limit: int) -> list[int]:
    """Return our descendants, or some number of them above the limit."""
    found = children(os.getpid())
    for pid in found:
        if len(found) > limit:
            break
        found += children(pid)
    return found


def sweep() -> None:
    """Kill every descendant. Orphans come to us, so leaving the process group is no escape."""
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for pid in children(os.getpid()):
                kill_group(pid)
            os.wait()


def deleted_bytes(pids: Iterable[int]) -> int:
    """Return the size of the files that these processes have deleted, but hold open."""
    sizes = {}
    for pid in pids:
        with suppress(OSError):
            for found in map(os.stat, Path(f"/proc/{pid}/fd").iterdir()):
                sizes[found.st_ino] = 0 if found.st_nlink else found.st_blocks * 512
    return sum(sizes.values())


def has_native_threads() -> bool:
    """Tell whether a library has threads or a device here, which a fork would be left without."""
    numba = sys.modules.get("numba.np.ufunc.parallel")
    if sys.platform != "linux" or getattr(numba, "_is_initialized", False):
        return bool(getattr(numba, "_is_initialized", False))
    os.waitpid(fork(lambda: None), 0)  # libraries that can be forked end their threads for it
    names = []
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            names.append((thread / "comm").read_bytes())
    python = sys.modules["threading"].active_count() if "threading" in sys.modules else 1
    devices = (os.path.realpath(f"/proc/self/fd/{fd}") for fd in open_descriptors())
    native = sum(b"jemalloc" not in name for name in names) > python
    return native or any(path.startswith(("/dev/nvidia", "/dev/kfd")) for path in devices)


def status_numbers(pid: int | str, file: str, *names: str) -> list[int]:
    """Return the named figures of a file in ``/proc``, with 0 for those that are missing."""
    try:
        lines = Path(f"/proc/{pid}/{file}").read_bytes().splitlines()
    except OSError:
        lines = []
    fields = dict(line.partition(b":")[::2] for line in lines)
    return [int(fields.get(name.encode(), b"0").split()[0]) for name in names]


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    names = {member.value: member.name for member in signal.Signals}
    return f"was killed by {names.get(-code, f'signal {-code}')}"
