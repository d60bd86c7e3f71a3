"""The candidate's Python process: calls its functions and sends back plain data."""

from __future__ import annotations

import os
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from cladist.evaluate.child import faults, imports
from cladist.sandbox import frames, processes


def serve(main: Path, folder: Path, channel: int) -> None:
    os.chdir(folder)
    sys.argv = [str(main)]
    sys.path[:0] = dict.fromkeys([str(main.parent), str(folder)])
    imports.reseed()
    pid, module = os.getpid(), None
    while True:
        name, calls = frames.receive(channel)
        try:
            home, _, attribute = name.rpartition(":")
            if not home:
                module = module or _load_main(main, folder)
            function: Any = reduce(
                getattr, attribute.split("."), import_module(home) if home else module
            )
            reply = frames.encode({"values": [function(*args, **named) for args, named in calls]})
        except BaseException as error:  # noqa: BLE001 (whatever it raises is the candidate's result)
            details = faults.trace(error, folder)
            reply = frames.encode({"error": faults.headline(error), "details": details})
        if os.getpid() != pid:  # the candidate forked, and both returned
            return
        processes.flush()
        frames.write(channel, reply)


def _load_main(main: Path, folder: Path) -> object:
    name = ".".join(main.relative_to(folder).with_suffix("").parts)
    if main.parent != folder and (main.parent / "__init__.py").exists():
        return import_module(name)
    return sys.modules[name] if _is(name, main) else imports.load(main)


def _is(name: str, file: Path) -> bool:
    return getattr(sys.modules.get(name), "__file__", None) == str(file)
