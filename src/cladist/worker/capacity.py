"""How many evaluations this process can really run at once."""

import math
import os
from contextlib import suppress
from pathlib import Path

_USUAL_SHARE_OF_CAP = 4  # few evaluations come near their memory cap
_CGROUPS = Path("/sys/fs/cgroup")


def default_workers(memory_mb: int) -> int:
    """Return one worker for each usable core, as far as the memory goes."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return workers_within(cores or 1, memory, _own_cgroups(), memory_mb)


def workers_within(cores: int, memory: int, cgroups: list[Path], memory_mb: int) -> int:
    for folder in cgroups:
        with suppress(OSError, ValueError):  # no such file, or "max"
            quota, period = map(int, (folder / "cpu.max").read_text().split())
            cores = min(cores, math.ceil(quota / period))
        with suppress(OSError, ValueError):
            memory = min(memory, int((folder / "memory.max").read_text()))
    return max(1, min(cores, memory * _USUAL_SHARE_OF_CAP // (memory_mb * 2**20)))


def _own_cgroups() -> list[Path]:
    """Return our control group and those above it, since any of them may set a limit."""
    try:
        path = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    except OSError:
        return []
    own = _CGROUPS / path
    return [folder for folder in (own, *own.parents) if folder.is_relative_to(_CGROUPS)]
