"""The files that a task's evaluator reads: whether they have changed, and which it was refused."""

# ruff: noqa: PTH113, PTH116, PTH119, PTH120

import hashlib
import os
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from cladist.core.errors import EvaluatorFault
from cladist.core.task import Task
from cladist.evaluate.child.messages import Setup
from cladist.evaluate.held_out_names import held_out_names
from cladist.sandbox import folders
from cladist.sandbox.access import PACKAGE
from cladist.sandbox.supervisor import Trace

_MOST_WATCHED = 20_000
_MOST_HASHED_BYTES = 64 * 2**20
_MOST_FINGERPRINTS = 500
_CHECK_SHARE = 0.02
_MACHINE = (
    *("/etc/", "/proc/", "/sys/", "/dev/", "/run/", "/usr/", "/lib"),
    *("/var/cache/", "/var/lib/", "/var/run/", "/var/tmp/"),
)
_NOT_DATA = {".git", "__pycache__", "node_modules", "site-packages"}


def opened(traces: Iterable[Trace]) -> set[str]:
    """Return the files that were read, with a module's source in place of its bytecode."""
    paths = set()
    for path in (path for trace in traces for path in trace["read"]):
        folder, cached, name = path.rpartition("/__pycache__/")
        paths.add(f"{folder}/{name.partition('.')[0]}.py" if cached else path)
    return paths


def is_users_file(path: str, home: str) -> bool:
    """Tell data from what libraries only look for, such as their settings and caches."""
    parts = Path(path).parts
    settings = path.startswith(f"{home}/.") and not path.startswith(f"{home}/.cache/")
    return not (path.startswith(_MACHINE) or settings or _NOT_DATA.intersection(parts))


def refusals(traces: Collection[Trace], setup: Setup) -> list[str]:
    """Say what a shell would have allowed these processes and the sandbox did not, and the cure."""

    def paths(kind: str) -> list[str]:
        found = {path for trace in traces for path in trace[kind]}
        ours = (f"{PACKAGE}/", f"{setup.home}/.cache/fontconfig", f"{setup.home}/.cache/matplotlib")
        return sorted(p for p in found if is_users_file(p, setup.home) and not p.startswith(ours))

    # A traceback quotes source files, and does as well without them.
    read = [p for p in paths("not_read") if os.path.isfile(p) and not p.endswith(".py")]
    written = [p for p in paths("not_written") if os.access(os.path.dirname(p), os.W_OK)]
    return [
        *(
            f'reading {p}. Allow it with sandbox.read = ["{p}"].'
            for p in read
            if os.access(p, os.R_OK)
        ),
        *(
            f"writing {p}. Write in the folder that TMPDIR names, or allow it with sandbox.write "
            f'= ["{p if os.path.isfile(p) else os.path.dirname(p)}"].'
            for p in written
        ),
    ]


class TaskFiles:
    """Remembers the task's folder and ``sandbox.read`` as they were when the harness started."""

    def __init__(self, task: Task, setup: Setup) -> None:
        self._setup, self._next_check = setup, 0.0
        # A repository's snapshot is ours, and so is a built-in problem.
        own = [] if task.checkout or Path(setup.root).is_relative_to(PACKAGE) else [setup.root]
        self._tops = [*own, *setup.read]
        # Only the program's text at the start counts, so its files may be edited.
        self._skipped = {*setup.private, *setup.write, *(f"{setup.root}/{f}" for f in task.files)}
        script = [setup.script] if own else []
        paths = dict.fromkeys([*script, *islice(self._walk(), _MOST_WATCHED)])
        self._stamps = {path: _stamp(path) for path in paths}
        self._digests, room = {}, _MOST_HASHED_BYTES
        for path, stamp in self._stamps.items():
            if stamp and stamp[0] <= room:
                room -= stamp[0]
                self._digests[path] = _digest(path)
        sources = [p for p in paths if p.endswith(".py") and os.path.dirname(p) == setup.root]
        self._source = b""
        for path in dict.fromkeys([*script, *sources]):
            with suppress(OSError):
                self._source += Path(path).read_bytes()

    def _walk(self) -> Iterator[str]:
        pending = list(self._tops)
        for path in pending:
            if os.path.isfile(path):
                yield path
            elif not os.access(f"{path}/pyvenv.cfg", os.F_OK):
                pending += [
                    entry.path
                    for entry in folders.entries(path)
                    if not (entry.name.startswith(".") or entry.name in _NOT_DATA)
                    and entry.path not in self._skipped
                    and (os.path.dirname(entry.path) in self._tops or not entry.is_symlink())
                ]

    def is_data(self, path: str) -> bool:
        """Tell whether this real path is a file of the task, other than its evaluator."""
        if path in self._stamps:
            return path != self._setup.script
        return os.path.isfile(path) and path in set(map(os.path.realpath, self._stamps))

    def changes(self, *, hurry: bool = False) -> list[str]:
        """Return the files that differ. In a ``hurry``, look only as often as is cheap."""
        started = time.monotonic()
        if hurry and started < self._next_check and len(self._stamps) > 50:
            return []
        changed = []
        for path, stamp in self._stamps.items():
            if (now := _stamp(path)) == stamp:
                continue
            if now and path in self._digests and _digest(path) == self._digests[path]:
                self._stamps[path] = now
            else:
                changed.append(path)
        self._next_check = started + (time.monotonic() - started) / _CHECK_SHARE
        return changed

    def named(self, paths: Iterable[str]) -> list[str]:
        """Return those that the evaluator is, or imports, and so may read when it is loaded."""

        def is_named(path: str) -> bool:
            module = os.fsencode(Path(path).stem)
            imported = b"import " + module in self._source or b"from " + module in self._source
            return path == self._setup.script or (path.endswith(".py") and imported)

        return list(filter(is_named, paths))

    def for_holdout(self) -> set[str]:
        """Return the files that the evaluator's source names for ``holdout()`` alone."""
        names = held_out_names(Path(self._setup.script).read_bytes())
        return {os.path.realpath(path) for path in self._stamps if os.path.basename(path) in names}

    def fingerprints(self, traces: Collection[Trace]) -> dict[str, str]:
        """Return those of the files that the evaluator uses, by their paths from its folder."""
        used = dict.fromkeys([*self._used(self._stamps, ()), *self._used(self._stamps, traces)])
        return {
            path.removeprefix(f"{self._setup.root}/"): self._digests.get(path, b"").hex()
            or fingerprint(path)
            for path in islice(used, _MOST_FINGERPRINTS)
            if not Path(path).is_relative_to(PACKAGE)
        }

    def _used(self, paths: Collection[str], traces: Collection[Trace]) -> list[str]:
        read = opened(traces) | {path for trace in traces for path in trace["named"]}
        listed = {path for trace in traces for path in trace["list"]} - {self._setup.root}
        return self.named(paths) + [
            path
            for path in paths
            if {path, os.path.realpath(path)} & read
            or os.path.dirname(path) in listed
            or not path.startswith(f"{self._setup.root}/")
            or (not traces and os.fsencode(os.path.basename(path)) in self._source)
        ]

    def judge(self, changed: Collection[str], traces: Collection[Trace]) -> None:
        """Raise EvaluatorFault if the evaluator uses a changed file. Stop watching the others."""
        if used := self._used(changed, traces):
            gone = not os.access(used[0], os.F_OK)
            moved = not os.access(self._setup.root, os.F_OK)
            raise EvaluatorFault(
                f"{self._setup.root if moved else used[0]} was "
                f"{'moved or deleted' if gone else 'changed'} during the run, so new scores could "
                "not be compared with the earlier ones. Put it back, and resume."
                + (" Or resume with --task FOLDER." if moved else "")
            )
        for path in changed if traces or not self._source else ():
            self._stamps.pop(path, None)


def fingerprint(path: str) -> str:
    """Return a text that changes when the file does. A large file is not read for it."""
    stamp = _stamp(path)
    return str(stamp[:2]) if stamp and stamp[0] > _MOST_HASHED_BYTES else _digest(path).hex()


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino


def _digest(path: str) -> bytes:
    with suppress(OSError), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha1").digest()
    return b""
