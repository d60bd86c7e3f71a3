"""Runs a command in any language, and notes what it prints and the files that it writes."""

# Paths are text here, since pathlib is slow over a large tree.
# ruff: noqa: PTH113, PTH116, PTH123

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from typing import Any

from . import FOLDER
from .values import Describer, digest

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
_PROGRAMS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<ar")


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


def _text(data: bytes, tree: str) -> str:
    """Return the text with no folder that differs by run, and a digest for what is past a limit."""
    text = data.decode(errors="replace").replace(tree, ".")
    text = re.sub(rf"({re.escape(os.environ['TMPDIR'])}|/tmp)/[\w./-]+", "TMP", text)
    if len(text) <= _MOST_TEXT:
        return text
    head, rest = text[:_MOST_TEXT].rpartition("\n")[0], text[_MOST_TEXT:]
    return f"{head}\nand more: {digest(re.sub(r'[0-9]*[.][0-9]+', '', rest))}"


def _content(path: str, tree: str) -> Any:
    with open(path, "rb") as file:
        data = file.read(2**28)
    if data.startswith(_PROGRAMS):
        return None
    if path.endswith((".npy", ".npz")):
        with suppress(ImportError, ValueError):
            loaded = __import__("numpy").load(path)
            return Describer(tree)(dict(loaded) if path.endswith("z") else loaded)
    if data.startswith(b"\x80"):  # one value has many pickles
        return None
    if data.startswith(b"\x1f\x8b"):  # its header holds the time
        with suppress(OSError, EOFError):
            data = __import__("gzip").decompress(data)
    return ["bytes", "exact", digest(data)] if b"\0" in data else _text(data, tree)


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
    code = _run(order["command"], env, f"{folder}/output", slowed=order["slowed"])
    after, files, room = _stamps(tops), {}, _MOST_TEXTS
    for name in sorted(it for it in after if after[it] != before.get(it))[:_MOST_FILES]:
        with suppress(OSError):
            if room > 0 and os.path.isfile(after[name][0]):
                files[name] = _content(after[name][0], tree)
                room -= len(str(files[name]))
    new = [name for name in after if name not in at_first and not _is_program(after[name][0])]
    with open(f"{folder}/output", "rb") as file:
        effects = {"code": code, "output": _text(file.read(2**26), tree), "files": files}
    with open(f"{folder}/effects", "w") as result:
        json.dump({**effects, "new": sorted(new)[:_MOST_FILES]}, result)


def _is_program(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return True
    with open(path, "rb") as file:
        return file.read(4).startswith(_PROGRAMS)
