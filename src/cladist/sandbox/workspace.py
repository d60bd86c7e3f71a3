"""A confined folder in which to write files and run commands, and which is cheap to reset."""

# Paths are text here, since pathlib is slow over a large tree.
# ruff: noqa: PTH103, PTH113, PTH116, PTH118, PTH120

from __future__ import annotations

import os
import stat
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from cladist.sandbox import folders, processes, tree
from cladist.sandbox.clock import AwakeClock
from cladist.sandbox.confinement import CHECK_EVERY_S, Sandbox
from cladist.sandbox.policy import MB
from cladist.sandbox.recording import Recording
from cladist.sandbox.toolchains import GO_BUILDS

KEPT_OUTPUT = 16_384
"""The bytes that are kept of a command's start, and as many of its end."""
MAX_FILE_MB = 16
_NOT_WORK = {".git", "__pycache__", ".pytest_cache"}


class Workspace:
    """Belongs to a sandbox's owner. No confined process runs while its files are handled."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox, self._policy = sandbox, sandbox.policy
        self._home = sandbox.programs / ".cladist-home"
        name = Path(self._policy.root).name if self._policy.origin else "program"
        self.folder = str(sandbox.project or sandbox.programs / name)
        self._copy: tree.Tree | None = None
        self._began: dict[str, object] = {}
        self._is_as_marked = False
        if self._policy.origin:
            if not sandbox.project:
                self._copy = tree.Tree(
                    f"{sandbox.snapshots}/{name}", sandbox.programs, Path(sandbox.store, "built")
                )
                sandbox.count_files_from_now()
            tree.enter(self._policy, Path(self.folder))
        os.environ.update(HOME=str(self._home), PWD=self.folder)
        # Java asks the system for the home folder, and not the environment.
        os.environ["MAVEN_OPTS"] = f"{os.environ.get('MAVEN_OPTS', '')} -Duser.home={self._home}"

    def reset(self, *, held_out: bool = False, thorough: bool = True) -> None:
        """Undo every change. Without ``thorough``, trust the kernel's list of them."""
        self._is_as_marked = False
        self._sandbox.clear()
        if self._copy:
            self._copy.reset(thorough=thorough)
        elif not self._policy.origin:
            folders.empty(self._sandbox.programs)
            os.makedirs(self.folder)
        if not self._home.exists():
            self._make_home()
        for name in () if held_out else self._policy.held_out:
            folders.withhold(f"{self.folder}/{name}")

    def _make_home(self) -> None:
        self._home.mkdir()
        for name in (*self._policy.packages, *self._policy.tool_settings):
            (self._home / name).parent.mkdir(parents=True, exist_ok=True)
        for name, folder in self._policy.packages.items():
            if name != GO_BUILDS or self._sandbox.project:
                (self._home / name).symlink_to(folder)
        for name, text in self._policy.tool_settings.items():
            (self._home / name).write_text(text)

    def prime(self, commands: list[str], timeout_s: float) -> None:
        """Run these commands, and make what they build the state that ``reset`` returns to."""
        self.reset()
        if not commands or any(self.run(each, timeout_s)["limit"] for each in commands):
            return
        if self._copy:
            self._copy.keep(unchanged=self._policy.held_out)
            self._sandbox.count_files_from_now()
        else:
            self._sandbox.keep(unchanged=self._policy.held_out)

    def write(self, files: Mapping[str, str | None], *, touch: bool = False) -> None:
        """Write files, and delete those that are None. Equal ones keep their times for builds."""
        for name, text in files.items():
            path = self._inside(name)
            if text is None:
                self._is_as_marked &= not os.path.lexists(path)
                folders.remove_file(path)
                continue
            data = text.encode(errors="surrogatepass")
            if existed := os.path.isfile(path):
                if not touch and os.stat(path).st_size == len(data) and self.read(name) == data:
                    continue
                Path(path).chmod(os.stat(path).st_mode | stat.S_IWUSR)
            else:
                folders.remove_file(path)
                os.makedirs(os.path.dirname(path), exist_ok=True)
            self._is_as_marked = False
            Path(path).write_bytes(data)
            if not existed and data.startswith(b"#!"):  # a script that is restored must still run
                Path(path).chmod(0o755)

    def read(self, name: str) -> bytes:
        path = self._inside(name)
        if not os.path.isfile(path):
            raise FileNotFoundError(f"There is no file {name}.")
        if os.stat(path).st_size > MAX_FILE_MB * MB:
            raise OSError(f"{name} is larger than {MAX_FILE_MB} MB.")
        return Path(path).read_bytes()

    def exists(self, name: str) -> bool:
        return os.path.lexists(os.path.join(self.folder, name))

    def _inside(self, name: str) -> str:
        path = os.path.realpath(os.path.join(self.folder, name))
        if not path.startswith(f"{self.folder}/"):
            raise PermissionError(f"{name} leads out of the program's folder.")
        return path

    def mark(self) -> None:
        """Make ``changes`` count from now."""
        if not self._is_as_marked:
            self._began, self._is_as_marked = self._stamps(), True

    def changes(self) -> list[str]:
        return _differing(self._began, self._stamps())

    def shell(self, files: Mapping[str, str | None], command: str, timeout_s: float) -> Any:
        """Write the files and run the command. ``changed`` names what the command changed."""
        self.write(files)
        self.mark()
        began, ending = self._began, self.run(command, timeout_s)
        self.mark()
        return {**ending, "changed": _differing(began, self._began)}

    def _stamps(self) -> dict[str, object]:
        stamps: dict[str, object] = {}
        pending = [""]
        while pending:
            folder = pending.pop()
            for entry in folders.entries(f"{self.folder}/{folder}"):
                name = folder + entry.name
                if entry.name in _NOT_WORK or name in self._policy.in_place:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{name}/")
                else:
                    stamps[name] = tree.stamp(entry.stat(follow_symlinks=False))
        return stamps

    def run(self, command: str, timeout_s: float, *, traced: bool = False) -> dict[str, Any]:
        """Run a shell command, and end all that it has started. ``limit`` says what stopped it."""
        sandbox, output, clock = self._sandbox, Recording(KEPT_OUTPUT), AwakeClock()
        start = partial(processes.execute, self.folder, ["/bin/sh", "-c", command], {})
        sandbox.tracing, self._is_as_marked = traced, False
        pid = sandbox.spawn(start, (0, output.writer, output.writer))
        code, limit = None, None
        while code is None and not limit:
            for fd in processes.ready([output.reader, sandbox.exits], CHECK_EVERY_S):
                if fd == output.reader:
                    output.read()
                else:
                    os.read(fd, 4096)
                    code = processes.reap().get(pid, [None])[0]
            if code is not None:
                sandbox.ended(pid)
            elif clock.read() > timeout_s:
                limit = f"Timeout: it ran for more than {timeout_s:g} s."
            else:
                limit = sandbox.excess(output.size)
        sandbox.end_processes()
        text = output.finish()
        if (cut := output.size - len(text)) > 0:
            gap = f"\n[{cut:,} bytes left out]\n".encode()
            text = text[:KEPT_OUTPUT] + gap + text[KEPT_OUTPUT:]
        ending = {"code": -9 if code is None else code, "output": text, "limit": limit}
        return {**ending, "trace": sandbox.take_trace(), "folder": self.folder}


def _differing(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return sorted(name for name in {*old, *new} if old.get(name) != new.get(name))
