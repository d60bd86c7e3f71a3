"""Measures a command and all its descendants, from /proc."""

import ctypes
import os
import signal
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_TICKS_PER_S = os.sysconf("SC_CLK_TCK")
_SAMPLE_S = 0.25


@dataclass(frozen=True)
class Sample:
    wall_s: float
    replies: int
    cpu_s: float
    pss_mb: float
    """A shared page is split between its users: the fair total for forked workers."""


@dataclass(frozen=True)
class Steady:
    per_s: float
    cpu_ms: float


@dataclass(frozen=True)
class Reading:
    wall_s: float
    cpu_s: float
    own_cpu_s: float
    """Of the first process alone."""
    samples: list[Sample]

    @property
    def pss_mb(self) -> float:
        return max(sample.pss_mb for sample in self.samples)

    def steady(self, in_flight: int) -> Steady:
        """Return the figures without the start and the final drain."""
        total = self.samples[-1].replies
        low, high = max(2 * in_flight, total / 5), total - 2 * in_flight
        first, *_, last = (sample for sample in self.samples if low <= sample.replies < high)
        count = last.replies - first.replies
        return Steady(
            count / (last.wall_s - first.wall_s), 1000 * (last.cpu_s - first.cpu_s) / count
        )


def measure(
    command: Sequence[object],
    folder: Path,
    variables: Mapping[str, str] | None = None,
    replies: Callable[[], int] = int,
) -> Reading:
    """Run the command in ``folder``, where its output goes to stdout.log and stderr.log."""
    # Orphans are handed to this process, so that their CPU time is still counted.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    others, started = _descendants(()), time.monotonic()
    with (folder / "stdout.log").open("w") as out, (folder / "stderr.log").open("w") as err:
        root = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env={**os.environ, **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
        )
    samples, due = [], started
    try:
        while not os.waitid(os.P_PID, root.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if (now := time.monotonic()) >= due:
                spent, pids = time.thread_time(), _descendants(others)
                samples.append(Sample(now - started, replies(), _cpu_s(pids), _pss_mb(pids)))
                # A large tree is sampled less often, so that watching takes 3% of a core.
                due = now + max(_SAMPLE_S, 30 * (time.thread_time() - spent))
            time.sleep(0.01)
        wall_s, own_cpu_s = time.monotonic() - started, sum(map(int, _stat(root.pid)[11:13]))
        _, status, usage = os.wait4(root.pid, 0)
        root.returncode = os.waitstatus_to_exitcode(status)
    finally:
        left_cpu_s = _end_all(others)
    if root.returncode:
        raise SystemExit(f"{command[0]} failed:\n{(folder / 'stderr.log').read_text()[-2000:]}")
    cpu_s = usage.ru_utime + usage.ru_stime + left_cpu_s
    return Reading(wall_s, cpu_s, own_cpu_s / _TICKS_PER_S, samples)


def _stat(pid: int) -> list[bytes]:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()


def _descendants(but: Collection[int]) -> list[int]:
    children = defaultdict(list)
    for pid in (int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit()):
        with suppress(OSError, IndexError):
            children[int(_stat(pid)[1])].append(pid)
    found = [os.getpid()]
    for pid in found:
        found += (child for child in children[pid] if child not in but)
    return found[1:]


def _cpu_s(pids: list[int]) -> float:
    """Count each process, with the children that it has waited for."""
    ticks = 0
    for pid in pids:
        with suppress(OSError):
            ticks += sum(map(int, _stat(pid)[11:15]))
    return ticks / _TICKS_PER_S


def _pss_mb(pids: list[int]) -> float:
    total_kb = 0
    for pid in pids:
        with suppress(OSError, IndexError):
            rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
            total_kb += int(rollup.partition("\nPss:")[2].split()[0])
    return total_kb / 1024


def _end_all(but: Collection[int]) -> float:
    """Kill what the command left behind, and return its CPU seconds."""
    cpu_s = 0.0
    while pids := _descendants(but):
        for pid in pids:
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                usage = os.wait4(pid, 0)[2]
                cpu_s += usage.ru_utime + usage.ru_stime
    return cpu_s
