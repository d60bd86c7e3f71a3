"""The soak's own small machine: namespaces in which every process and disk is ours to harm."""

import errno
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_UNSHARE = "unshare --user --map-root-user --mount --pid --fork --mount-proc --kill-child"
_TICKS_PER_S = os.sysconf("SC_CLK_TCK")


class Usage(NamedTuple):
    engine_mb: float
    sandbox_mb: float
    descriptors: int
    processes: int
    temporary_files: int


def enter() -> None:
    """Start this script again as the first process of new namespaces. All else ends with it."""
    if os.getpid() != 1:
        os.execvp("unshare", [*_UNSHARE.split(), sys.executable, *sys.argv])


class Disk:
    def __init__(self, folder: Path, size_mb: int) -> None:
        folder.mkdir()
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={size_mb}m", "soak", folder], check=True
        )
        self._root, self._ballast, self.folder = folder, folder / "ballast", folder / "used"
        self.folder.mkdir()

    def fill(self) -> None:
        try:
            with self._ballast.open("ab", buffering=0) as file:
                while True:
                    file.write(bytes(2**20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise

    def free(self) -> None:
        self._ballast.unlink(missing_ok=True)

    def entries(self) -> int:
        return sum(len(folders) + len(files) for _, folders, files in os.walk(self.folder))

    def close(self) -> None:
        subprocess.run(["umount", "--lazy", self._root], check=True)


def reap() -> dict[int, int]:
    """Return the exit code of each process that has ended, orphans included."""
    codes = {}
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    return codes


def processes() -> list[int]:
    """Return every process but this one."""
    names = (path.name for path in Path("/proc").iterdir())
    return sorted(int(name) for name in names if name.isdigit() and name != "1")


def older_than(age_s: float) -> list[int]:
    found = []
    for pid in processes():
        with suppress(OSError):
            ticks = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19])
            if time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / _TICKS_PER_S > age_s:
                found.append(pid)
    return found


def usage(engine: int, temporary: Disk, age_s: float) -> Usage:
    """Memory is the anonymous memory of the processes of this age, apart from PostgreSQL's.

    Candidates and agents' workspaces come and go, so a leak of those shows in the counts.
    """
    pids = [pid for pid in processes() if not is_postgres(pid)]
    lasting = set(older_than(age_s)).intersection(pids) - {engine}
    return Usage(
        _memory_mb(engine),
        sum(map(_memory_mb, lasting)),
        sum(map(_descriptors, pids)),
        len(pids),
        temporary.entries(),
    )


def is_postgres(pid: int) -> bool:
    with suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text() == "postgres\n"
    return False


def _memory_mb(pid: int) -> float:
    with suppress(OSError, IndexError):
        return (
            int(Path(f"/proc/{pid}/status").read_text().partition("RssAnon:")[2].split()[0]) / 1024
        )
    return 0


def _descriptors(pid: int) -> int:
    with suppress(OSError):
        return sum(1 for _ in Path(f"/proc/{pid}/fd").iterdir())
    return 0
