"""Says, as a Python ends, how long it ran without its start and the import of libraries."""

from __future__ import annotations

import atexit
import os
import sys
from time import perf_counter
from typing import Any


def start(tree: str, libraries: str) -> None:
    """Only these ``libraries`` are free, so a candidate pays for any further one. * is all."""
    importer = sys.modules["_frozen_importlib"]
    load, write, free = importer._find_and_load, os.write, libraries.split(",")
    seconds: dict[str, float] = {}
    depth = 0

    def timed(name: str, *args: Any) -> Any:
        nonlocal depth
        if depth or name in sys.modules or _is_own(top := name.partition(".")[0], tree):
            return load(name, *args)
        depth, began_s = 1, perf_counter()
        try:
            return load(name, *args)
        finally:
            depth = 0
            if top in free or free == ["*"]:
                seconds[top] = seconds.get(top, 0) + perf_counter() - began_s

    def finish() -> None:
        work_s = perf_counter() - started_s - sum(seconds.values())
        write(2, f"\ncladist-work: {work_s:.7f} {','.join(seconds)}\n".encode())

    vars(importer)["_find_and_load"] = timed
    atexit.register(finish)
    started_s = perf_counter()


def _is_own(name: str, tree: str) -> bool:
    module = sys.modules.get(name)
    if module:
        places = [getattr(module, "__file__", None) or "", *getattr(module, "__path__", ())]
    else:
        specs = (it.find_spec(name, None) for it in sys.meta_path if hasattr(it, "find_spec"))
        spec = next(filter(None, specs), None)
        places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
    return any(it.startswith(f"{tree}/") and "-packages/" not in it for it in places)
