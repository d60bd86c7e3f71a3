"""Files that stand in for a candidate's modules, while the candidate runs in other processes.

An ``evaluate(path)`` evaluator loads such a file as it would the program, and finds the
program's constants, and functions that call the program's. Its subprocesses can load it too:
they reach the scorer through named pipes. The events that ``proxies`` logs tell the audit
whether the stand-in was equal to the evaluator's use of it.
"""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cladist.evaluate.child import calls, proxies
from cladist.evaluate.child.messages import Order
from cladist.evaluate.child.remote import Remote
from cladist.sandbox import folders, processes

_PACKAGE = Path(__file__).resolve().parents[2]
_TEXT = """\
# The program runs in another process. This file stands in for it.
def _cladist_fill(names):
    import importlib.util, sys
    if "cladist" not in sys.modules:
        spec = importlib.util.spec_from_file_location("cladist", {package!r})
        sys.modules["cladist"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["cladist"])
    importlib.import_module("cladist.evaluate.child.proxies").fill(names, {path!r}, {options!r})


_cladist_fill(locals())
"""
_LOADERS = ("importlib", "runpy", "pkgutil", "zipimport", "linecache", "tokenize")


class StandIn:
    """``folder`` takes the place of the candidate's, and the candidate cannot write to it."""

    def __init__(self, order: Order, own: Path, root: Path, remote: Remote) -> None:
        options: Mapping[str, Any] = order.checks["stand_in"]
        self._remote, self._link = remote, Path(tempfile.mkdtemp(prefix="."))
        for name in options["shared"]:
            _copy_over_link(root, own, name)
        told = {"link": str(self._link), **options, "shared": None}
        package = str(_PACKAGE / "__init__.py")
        texts = {
            path: _TEXT.format(package=package, path=path, options=told) for path in order.blocks
        }
        self.folder = Path(folders.prepare(self._link, order.files | texts, str(root)))
        os.mkfifo(self._link / proxies.REQUESTS)
        proxies.DIRECT[os.getpid()] = remote.connect
        threading.Thread(target=self._serve, daemon=True).start()
        sys.addaudithook(self._notice_reading)

    def events(self) -> list[str]:
        with suppress(FileNotFoundError):
            return sorted(set((self._link / proxies.EVENTS).read_text().splitlines()))
        return []

    def _notice_reading(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and str(args[0]).endswith(".py"):
            reader = str(sys._getframe(1).f_globals.get("__name__")).removeprefix("_frozen_")
            if not reader.startswith(_LOADERS) and self.folder in Path(args[0]).resolve().parents:
                proxies.log(str(self._link), proxies.READ_AS_TEXT)

    def _serve(self) -> None:
        requests = os.open(self._link / proxies.REQUESTS, os.O_RDWR)
        while name := os.read(requests, proxies.NAME_BYTES).decode():
            threading.Thread(target=self._relay, args=(self._link / name,), daemon=True).start()

    def _relay(self, pipes: Path) -> None:
        asked, answered = os.open(f"{pipes}.in", os.O_RDONLY), os.open(f"{pipes}.out", os.O_WRONLY)
        reader, writer, end = self._remote.start_python()
        with suppress(*processes.GONE):
            while data := os.read(source := processes.ready([asked, reader])[0], 2**16):
                calls.send(writer if source == asked else answered, data)
        end(False)
        processes.close(asked, answered)


def _copy_over_link(root: Path, folder: Path, name: str) -> None:
    """Give the candidate a file of the task's folder, which its links do not let it read."""
    target = folder / name
    for place in [*reversed(target.parents), target]:
        if folder in place.parents and place.is_symlink():
            place.unlink()
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists():
        shutil.copyfile(root / name, target)
