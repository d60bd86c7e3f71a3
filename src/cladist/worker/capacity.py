"""How many evaluations this process can really run at once."""

import os
from contextlib import suppress
from pathlib import Path

from cladist.core.cores import own_cgroups, usable_cores

_USUAL_SHARE_OF_CAP = 4  # few evaluations come near their memory cap


def default_workers(memory_mb: int) -> int:
    """Return one worker for each usable core, as far as the memory goes."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return workers_within(usable_cores(), memory, own_cgroups(), memory_mb)


def workers_within(cores: int, memory: int, cgroups: list[Path], memory_mb: int) -> int:
    for folder in cgroups:
        with suppress(OSError, ValueError):  # no such file, or "max"
            memory = min(memory, int((folder / "memory.max").read_text()))
    return max(1, min(cores, memory * _USUAL_SHARE_OF_CAP // (memory_mb * 2**20)))
