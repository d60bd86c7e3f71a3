"""A lasting place for confined processes, of which nothing is left between evaluations."""

from __future__ import annotations

import os
import resource
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cladist.sandbox import folders, linux, macos, processes, seccomp, semaphores, tree
from cladist.sandbox.access import AllowedPaths
from cladist.sandbox.policy import MB, Policy

CHECK_EVERY_S = 0.05


class Sandbox:
    """Confines the children of the process that makes it. ``start`` makes that process."""

    def __init__(
        self, policy: Policy, tier: str, access: AllowedPaths, programs: Path, scratch: Path
    ):
        self.policy, self.tier, self.programs, self._scratch = policy, tier, programs, scratch
        self._groups: set[int] = set()
        self._next_check = 0.0
        self._restrict = self._prepare(replace(access, write=[*access.write, programs, scratch]))
        self._data_kb, self._resident_kb = processes.status_numbers(
            "self", "status", "VmData", "VmRSS"
        )
        os.environ.update(HOME=str(scratch), TMPDIR=str(scratch), PYTHONDONTWRITEBYTECODE="1")
        os.environ.setdefault("TRITON_HOME", str(scratch))  # it has already looked at HOME
        tempfile.tempdir, sys.dont_write_bytecode = str(scratch), True
        if policy.origin:
            tree.enter(policy, programs)
        self.exits = processes.watch_exits()

    def _prepare(self, access: AllowedPaths) -> Callable[[], None]:
        policy = self.policy
        if sys.platform == "linux":
            linux.adopt_orphans()
            semaphores.fork_by_default()
        if self.tier == "none":
            return lambda: None
        if self.tier == "macos":
            profile = macos.build_profile(access, network=policy.network, gpu=policy.gpu)
            return lambda: macos.restrict(profile)
        rules = [(path, linux.READ) for path in access.read]
        rules += [(path, linux.LIST) for path in access.listed]
        rules += [(path, linux.EVERYTHING) for path in access.write]
        if self.tier == "full":
            files = [path for path in access.write if path.is_dir() or path.is_file()]
            needed = [self.programs, *access.read, *map(Path, policy.write)]
            in_use = any(path.is_relative_to("/dev/shm") for path in needed)
            linux.freeze_mounts(files, None if in_use else self._scratch)
        else:
            semaphores.use_anonymous_memory()
        rules.append((Path("/proc"), linux.READ))
        ruleset = linux.build_ruleset(rules)
        abi = linux.landlock_abi()
        linux.filter_calls(seccomp.build_filter(abi, network=policy.network, gpu=policy.gpu))
        if policy.gpu:  # CUDA names its threads there, and the folder is each process's own
            rules.append((Path("/proc/self/task"), linux.EVERYTHING))
            return lambda: linux.restrict(linux.build_ruleset(rules))
        return lambda: linux.restrict(ruleset)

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

    def cap_allocations(self) -> None:
        """Make this child's allocations fail at the memory limit, sooner than a check would."""
        if self._data_kb and not self.policy.gpu:
            _limit(resource.RLIMIT_DATA, self._data_kb * 1024 + self.policy.memory_mb * MB)

    def excess(self) -> str | None:
        """Say which limit the processes together have passed, if it is time to look."""
        if time.monotonic() < self._next_check:
            return None
        self._next_check = time.monotonic() + CHECK_EVERY_S
        policy = self.policy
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
        return None

    def ended(self, pid: int) -> None:
        """End what a child that was just reaped has left in its process group."""
        self._groups.discard(pid)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)

    def clear(self) -> None:
        """End every process, and remove their temporary files."""
        while self._groups:
            processes.kill_group(self._groups.pop())
        if self.tier == "full" and os.getpid() == 1:
            with suppress(ProcessLookupError):
                os.kill(-1, signal.SIGKILL)  # all of this PID namespace, at one stroke
        processes.sweep()
        folders.empty(self._scratch)


def start(
    policy: Policy,
    tier: str,
    access: AllowedPaths,
    slot: Path,
    name: str,
    serve: Callable[[Sandbox], object],
) -> None:
    """Turn a newly forked process into the owner of a sandbox, in this folder."""
    programs, scratch = slot / "programs", slot / name
    for folder in (programs, scratch):
        folder.mkdir(parents=True, exist_ok=True)

    def own() -> None:
        sandbox = Sandbox(policy, tier, access, programs, scratch)
        try:
            serve(sandbox)
        finally:
            sandbox.clear()

    if tier != "full":
        own()
        return
    linux.unshare(network=policy.network)
    links = processes.open_descriptors() - {0, 1, 2}  # we have no place in the child's /proc
    pid = processes.fork(own)
    processes.close(*links)
    os._exit(os.waitpid(pid, 0)[1] != 0)


def works(policy: Policy, tier: str, slot: Path) -> bool:
    """Try a tier: a confined process must start, and be unable to write outside its folders."""

    def attempt() -> None:
        with suppress(OSError):
            (slot / "outside").touch()
            os._exit(tier != "none")

    def probe(sandbox: Sandbox) -> None:
        if os.waitpid(sandbox.spawn(attempt, ()), 0)[1]:
            os._exit(1)

    def trial() -> None:
        try:
            start(policy, tier, AllowedPaths([], [], []), slot / tier, "probe", probe)
        except OSError as error:
            print(f"{tier}: {error}", file=sys.stderr, flush=True)
            os._exit(1)

    return os.waitpid(processes.fork(trial), 0)[1] == 0


def _limit(kind: int, value: int) -> None:
    hard = resource.getrlimit(kind)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(kind, (value, value))
