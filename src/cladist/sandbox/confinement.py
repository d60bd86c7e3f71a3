"""A lasting place for confined processes, of which nothing is left between evaluations."""

from __future__ import annotations

import os
import resource
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cladist.sandbox import folders, linux, macos, processes, seccomp, semaphores, supervisor
from cladist.sandbox.access import AllowedPaths
from cladist.sandbox.mounts import Mounts, Overlay
from cladist.sandbox.policy import MB, Policy

CHECK_EVERY_S = 0.05
_DISK_CHECK_SHARE = 0.02


class Sandbox:
    """Confines the children of the process that makes it. ``start`` makes that process."""

    def __init__(
        self,
        policy: Policy,
        tier: str,
        access: AllowedPaths,
        overlays: Sequence[Overlay],
        scratch: Path,
        supervisor_link: int | None,
    ) -> None:
        self.policy, self.tier, self._scratch = policy, tier, scratch
        self.programs = scratch.with_name("programs")
        self.project = next((it.target for it in overlays if it.source != it.target), None)
        """The repository's own path, if its snapshot is mounted there."""
        self.store, self.snapshots = map(_hold, (scratch.parent, Path(policy.root).parent))
        """Two folders that the owner reaches whatever is mounted: its own, and the snapshot's."""
        self.tracing = False
        """Whether to record the paths that the processes spawned from now on open."""
        self._link, self._groups = supervisor_link, set[int]()
        self._next_check = self._next_disk_check = 0.0
        self._size_before = 0
        self._access = replace(access, write=[*access.write, self.programs, scratch])
        self._mounts: Mounts | None = None
        self._ruleset = -1
        self._prepare(overlays)
        self._data_kb, self._resident_kb = processes.status_numbers(
            "self", "status", "VmData", "VmRSS"
        )
        os.environ.update(HOME=str(scratch), TMPDIR=str(scratch), PYTHONDONTWRITEBYTECODE="1")
        os.environ["TRITON_HOME"] = os.environ.get("TRITON_HOME") or str(scratch)
        if "NUMBA_CACHE_DIR" in os.environ:
            os.environ["NUMBA_CACHE_DIR"] = str(scratch)
        tempfile.tempdir, sys.dont_write_bytecode = str(scratch), True
        self.exits = processes.watch_exits()

    def _prepare(self, overlays: Sequence[Overlay]) -> None:
        policy = self.policy
        if sys.platform == "linux":
            linux.adopt_orphans()
            semaphores.fork_by_default()
        if self.tier == "macos":
            self._profile = macos.build_profile(
                self._access, network=policy.network, gpu=policy.gpu
            )
        elif self.tier != "none":
            if self.tier == "full":
                store = self._scratch.with_suffix(".mounts")
                self._mounts = Mounts(store, self._access, overlays, self._scratch)
            else:
                semaphores.use_anonymous_memory()
                self._guard = seccomp.build_supervised_filter(seccomp.GUARDED)
            self._build_rules()
            sockets = policy.network or self.tier == "full"
            abi = linux.landlock_abi()
            linux.filter_calls(seccomp.build_filter(abi, network=sockets, gpu=policy.gpu))

    def _writable(self) -> list[Path]:
        return [*self._access.write, *(self._mounts.writable if self._mounts else ())]

    def _build_rules(self) -> None:
        """Rules belong to files and not to paths, so new mounts need new rules."""
        terminals = [Path("/dev/ptmx"), Path("/dev/tty")] if self._mounts else []
        self._rules = [(path, linux.READ) for path in (*self._access.read, Path("/proc"))]
        self._rules += [(path, linux.LIST) for path in self._access.listed]
        self._rules += [(path, linux.EVERYTHING) for path in (*self._writable(), *terminals)]
        if self._ruleset >= 0:
            os.close(self._ruleset)
        self._ruleset = linux.build_ruleset(self._rules)

    def _restrict(self) -> None:
        if self.tier == "macos":
            macos.restrict(self._profile)
        elif self.tier != "none" and self.policy.gpu:
            # CUDA names its threads there, and the folder is each process's own.
            own = (Path("/proc/self/task"), linux.EVERYTHING)
            linux.restrict(linux.build_ruleset([*self._rules, own]))
        elif self.tier != "none":
            linux.restrict(self._ruleset)
        guarded = self.tier == "base"
        if self._link is None or not (guarded or self.tracing):
            return
        names = [*(seccomp.GUARDED if guarded else ()), *seccomp.TRACED]
        try:
            program = seccomp.build_supervised_filter(names) if self.tracing else self._guard
            supervisor.attach(self._link, program)
        except OSError:  # we run under another supervisor, and Linux allows only one
            if guarded:
                linux.filter_calls(seccomp.build_supervised_filter(seccomp.GUARDED, refuse=True))

    def spawn(
        self, work: Callable[[], object], stdio: Sequence[int], keep: Collection[int] = ()
    ) -> int:
        """Do the work in a confined process that has only these descriptors."""

        def confined() -> None:
            os.setsid()
            processes.unwatch_exits()
            for target, fd in enumerate(stdio):
                os.dup2(fd, target)
            _limit(resource.RLIMIT_CORE, 0)
            _limit(resource.RLIMIT_FSIZE, self.policy.file_mb * MB)
            if self.tier == "full":  # elsewhere the user's other processes would count
                _limit(resource.RLIMIT_NPROC, 2 * self.policy.processes)
            self._restrict()
            processes.close_others(keep)
            work()

        pid = processes.fork(confined)
        self._groups.add(pid)
        self._next_check = max(self._next_check, time.monotonic() + CHECK_EVERY_S / 2)
        return pid

    def take_trace(self) -> supervisor.Trace | None:
        """Stop tracing, and return the real paths that were opened, or None if none was seen."""
        tracing, self.tracing = self.tracing, False
        if not tracing or self._link is None:
            return None
        raw = supervisor.take_trace(self._link)
        trace = {kind: sorted(set(map(os.path.realpath, paths))) for kind, paths in raw.items()}
        writable = self._writable()
        readable = [*writable, *self._access.read]
        own_tmp = Path("/tmp") in writable and Path("/tmp") not in self._access.write

        def outside(paths: list[str], allowed: list[Path]) -> Iterator[str]:
            tops = tuple(f"{path}/" for path in allowed if not (own_tmp and path == Path("/tmp")))
            for path in paths if self.tier != "none" else ():
                made_here = own_tmp and path.startswith("/tmp/") and os.access(path, os.F_OK)
                if not (f"{path}/".startswith(tops) or made_here):
                    yield path

        trace["not_read"] = list(outside([*trace["read"], *trace["list"]], readable))
        trace["not_written"] = [
            path
            for path in outside(trace["write"], writable)
            if not (own_tmp and Path(path).parent == Path("/tmp"))
        ]
        trace["named"] = raw["read"]
        return trace if trace["read"] or trace["list"] else None

    def cap_allocations(self) -> None:
        """Make this child's allocations fail at the memory limit, sooner than a check would."""
        if self._data_kb and not self.policy.gpu:
            _limit(resource.RLIMIT_DATA, self._data_kb * 1024 + self.policy.memory_mb * MB)

    def excess(self, printed: int = 0) -> str | None:
        """Say which limit the processes together have passed, if it is time to look."""
        policy = self.policy
        if printed > policy.output_mb * MB:
            return f"It printed more than {policy.output_mb} MB of output (sandbox.output_mb)."
        if time.monotonic() < self._next_check:
            return None
        self._next_check = time.monotonic() + CHECK_EVERY_S
        pids = processes.descendants(policy.processes)
        usage = [processes.status_numbers(pid, "status", "Threads", "VmRSS") for pid in pids]
        if max(len(pids), sum(threads for threads, _ in usage)) > policy.processes:
            return f"It started more than {policy.processes} processes (sandbox.processes)."
        limit_kb = self._resident_kb + policy.memory_mb * 1024
        # Forks share pages, which only the slower measure counts once.
        shares = (
            processes.status_numbers(pid, "smaps_rollup", "Pss")[0] or resident
            for pid, (_, resident) in zip(pids, usage)  # noqa: B905 (Python 3.9)
        )
        if sum(resident for _, resident in usage) > limit_kb and sum(shares) > limit_kb:
            return f"It used more than {policy.memory_mb} MB of memory (evaluation.memory_mb)."
        if self._has_too_many_files(pids):
            return f"Its files take more than {policy.disk_mb} MB (sandbox.disk_mb)."
        return None

    def count_files_from_now(self) -> None:
        """Leave the files that are there now out of the limit on a candidate's files."""
        self._size_before = folders.size([str(self.programs)])

    def _has_too_many_files(self, pids: list[int]) -> bool:
        started = time.monotonic()
        if started < self._next_disk_check:
            return False
        written = self._mounts.written_folders if self._mounts else []
        size = folders.size([str(self.programs), str(self._scratch), *written])
        self._next_disk_check = started + (time.monotonic() - started) / _DISK_CHECK_SHARE
        return size + processes.deleted_bytes(pids) - self._size_before > self.policy.disk_mb * MB

    def ended(self, pid: int) -> None:
        """End what a child that was just reaped has left in its process group."""
        self._groups.discard(pid)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)

    def end_processes(self) -> None:
        while self._groups:
            processes.kill_group(self._groups.pop())
        if self.tier == "full" and os.getpid() == 1:
            with suppress(ProcessLookupError):
                os.kill(-1, signal.SIGKILL)  # all of this PID namespace, at one stroke
        processes.sweep()

    def clear(self) -> None:
        """End every process, and throw away their temporary files and all writes to overlays."""
        self.end_processes()
        folders.empty(self._scratch)
        self._next_disk_check = 0.0
        if self._mounts and self._mounts.reset():
            self._build_rules()

    def keep(self, unchanged: Sequence[str]) -> None:
        """Keep what was written to overlays, but for these files of the repository."""
        assert self._mounts
        self._mounts.keep(unchanged)
        self._build_rules()


def _hold(folder: Path) -> str:
    return f"/proc/self/fd/{os.open(folder, os.O_PATH)}" if sys.platform == "linux" else str(folder)


def start(
    policy: Policy,
    tier: str,
    access: AllowedPaths,
    scratch: Path,
    serve: Callable[[Sandbox], object],
    overlays: Sequence[Overlay] = (),
) -> None:
    """Turn a newly forked process into the supervisor of a sandbox, and its child into the owner.

    ``scratch`` becomes the temporary folder. Sandboxes whose scratch folders are side by side
    share their programs' folder.
    """
    programs = scratch.with_name("programs")
    for folder in (programs, scratch):
        folder.mkdir(parents=True, exist_ok=True)

    def own(link: int | None) -> None:
        sandbox = Sandbox(policy, tier, access, overlays, scratch, link)
        try:
            serve(sandbox)
        finally:
            sandbox.end_processes()

    if not seccomp.is_available():
        own(None)
        return
    if tier == "full":
        linux.unshare(network=policy.network)
    links = processes.open_descriptors() - {0, 1, 2}
    ours, theirs = processes.socket_pair()

    def owner() -> None:
        linux.die_with_parent()  # with no supervisor, a candidate's calls would fail or hang
        os.close(ours)
        own(theirs)

    pid = processes.fork(owner)
    processes.close(theirs, *links)
    if tier == "base":
        linux.drop_capabilities()
    files = [path for path in access.write if not path.is_char_device()]
    with suppress(*processes.GONE):
        supervisor.Supervisor(ours, [*files, programs, scratch]).serve()
    os._exit(os.waitpid(pid, 0)[1] != 0)


def works(policy: Policy, tier: str, work: Path, *, with_overlay: bool = False) -> bool:
    """Try a tier: a confined process must start, and be unable to write outside its folders."""
    slot = work / f"{tier}-{with_overlay}"
    overlays = [Overlay(slot / "lower", slot / "lower", [Path("hidden")])] * with_overlay

    def attempt() -> None:
        with suppress(OSError):
            (slot / "outside").touch()
            os._exit(tier != "none")

    def probe(sandbox: Sandbox) -> None:
        if os.waitpid(sandbox.spawn(attempt, ()), 0)[1]:
            os._exit(1)

    def trial() -> None:
        sys.tracebacklimit = 0
        (slot / "lower").mkdir(parents=True)
        start(policy, tier, AllowedPaths([], [], []), slot / "probe", probe, overlays)

    return os.waitpid(processes.fork(trial), 0)[1] == 0


def _limit(kind: int, value: int) -> None:
    hard = resource.getrlimit(kind)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(kind, (value, value))
