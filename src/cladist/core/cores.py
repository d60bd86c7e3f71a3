"""The cores that this process may use, which in a container are fewer than the machine's."""

import math
import os
from contextlib import suppress
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores_within(cores or 1, own_cgroups())


def cores_within(cores: int, cgroups: list[Path]) -> int:
    for folder in cgroups:
        with suppress(OSError, ValueError):  # no such file, or "max"
            quota, period = map(int, (folder / "cpu.max").read_text().split())
            cores = min(cores, math.ceil(quota / period))
    return cores


def own_cgroups() -> list[Path]:
    """Return our control group and those above it, since any of them may set a limit."""
    try:
        path = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    except OSError:
        return []
    own = _CGROUPS / path
    return [folder for folder in (own, *own.parents) if folder.is_relative_to(_CGROUPS)]
