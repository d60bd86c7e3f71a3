"""Runs a command in any language, and notes what it prints and the files that it writes."""

# Paths are text here, since pathlib is slow over a large tree.
# ruff: noqa: PTH107, PTH113, PTH116, PTH123

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import sysconfig
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from . import FOLDER
from .files import PROGRAMS, content, text_of

_MOST_TEXT, _MOST_FILES, _MOST_TEXTS = 2**20, 200, 4 * 2**20
_PAUSE_S, _MOST_PAUSED_S = 0.03, 3
_TOOLS_FOLDERS = re.compile(
    rf"{FOLDER}|\.git|node_modules|CMakeFiles|go-build\d*|\.(benchmarks|hypothesis|(pytest|mypy|ruff)_cache|gradle"
    r"|m2|npm|cargo|nyc_output|ccache)|hsperfdata.*|pytest-of-.*|.*\.egg-info|telemetry|matplotlib"
    r"|fontconfig|pip|uv|node-compile-cache|ccache|maven-status|surefire-reports|criterion"
)
_BUILT = re.compile(
    r".*\.(pyc|nb[ic]|[oda]|so|dylib|class|jar|rlib|rmeta|gch|gc(da|no)|prof|log|c|cpp|map"
    r"|tsbuildinfo|ninja\w*|whl)|\.coverage.*|\.ninja.*|\.cladist.*|perf\.data"
)
_ON_PATH = "import os, sys; sys.path[:0] = [{!r}] * ('CLADIST_WATCH' in os.environ)\n"


def _stamps(tops: dict[str, str]) -> dict[str, tuple[str, int]]:
    """Return the path and the time of each file that is not a tool's own, by a steady name."""
    found = {}
    for label, top in tops.items():
        for folder, folders, names in os.walk(top):
            built = ("CACHEDIR.TAG" in names and "debug" in folders) or ".rustc_info.json" in names
            built = folder != top and (built or "CMakeCache.txt" in names or "pyvenv.cfg" in names)
            folders[:] = [
                it
                for it in folders
                if not (built or _TOOLS_FOLDERS.fullmatch(it) or f"{folder}/{it}" in tops.values())
            ]
            for path in (f"{folder}/{it}" for it in names if not (built or _BUILT.fullmatch(it))):
                with suppress(OSError):
                    found[label + path[len(top) + 1 :]] = path, os.stat(path).st_ctime_ns
    return found


def _run(command: str, env: dict[str, str], output: str, *, slowed: bool) -> int:
    """Slowing a run shows which of the numbers that it prints are times."""
    with open(output, "wb") as file:
        process = subprocess.Popen(
            command, shell=True, stdout=file, env=env, start_new_session=True
        )
    ends_s = time.monotonic() + _MOST_PAUSED_S
    with suppress(ProcessLookupError, PermissionError):
        while slowed and process.poll() is None and time.monotonic() < ends_s:
            time.sleep(_PAUSE_S / 3)
            os.killpg(process.pid, signal.SIGSTOP)
            time.sleep(_PAUSE_S)
            os.killpg(process.pid, signal.SIGCONT)
    return process.wait()


@contextmanager
def _hook_installed() -> Iterator[None]:
    """Reach the Pythons that a script starts without our PYTHONPATH, as the full tier allows."""
    path = f"{sysconfig.get_path('purelib')}/cladist-watch.pth"
    with suppress(OSError), open(path, "w", encoding="utf-8") as file:
        file.write(_ON_PATH.format(os.environ["CLADIST_HOOK"]))
    try:
        yield
    finally:
        with suppress(OSError):
            os.remove(path)


def main(order: dict[str, Any], tree: str, folder: str) -> None:
    tops = {"": tree, "$TMPDIR/": os.environ["TMPDIR"], "~/": os.environ["HOME"]}
    if order["own_tmp"]:
        tops.update({"/tmp/": "/tmp", "/dev/shm/": "/dev/shm"})
    env = {**os.environ, **order["env"]}
    at_first = before = _stamps(tops)
    if order["warm_up"]:  # it may build what it runs, and say so
        _run(order["command"], env, os.devnull, slowed=False)
        before = _stamps(tops)
    if order["sources"] is not None:
        env["CLADIST_WATCH"] = folder
    with _hook_installed() if order["own_tmp"] else nullcontext():
        code = _run(order["command"], env, f"{folder}/output", slowed=order["slowed"])
    after, files, room = _stamps(tops), {}, _MOST_TEXTS
    for name in sorted(it for it in after if after[it] != before.get(it))[:_MOST_FILES]:
        with suppress(OSError):
            if room > 0 and os.path.isfile(after[name][0]):
                files[name] = content(after[name][0], tree, _MOST_TEXT)
                room -= len(str(files[name]))
    new = [name for name in after if name not in at_first and not _is_program(after[name][0])]
    with open(f"{folder}/output", "rb") as file:
        output = text_of(file.read(2**26), tree, _MOST_TEXT)
    effects = {"code": code, "output": output, "files": files}
    effects["watched"] = os.path.isfile(f"{folder}/calls")
    with open(f"{folder}/effects", "w") as result:
        json.dump({**effects, "new": sorted(new)[:_MOST_FILES]}, result)


def _is_program(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return True
    with open(path, "rb") as file:
        return file.read(4).startswith(PROGRAMS)
