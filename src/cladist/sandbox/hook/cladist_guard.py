"""Says, as a Python that runs a benchmark ends, which clocks and ways to print were replaced."""

from __future__ import annotations

import atexit
import builtins
import os
import sys
import time

_WATCHED = ("json", "timeit", "statistics", "datetime", "math", "random", "resource", "numpy")


def start(tree: str) -> None:
    before = {module: dict(vars(module)) for module in (time, builtins, os)}
    stdout = sys.stdout

    def is_the_trees(value: object) -> bool:
        path = getattr(getattr(value, "__code__", None), "co_filename", None)
        return isinstance(path, str) and path.startswith(f"{tree}/") and "-packages/" not in path

    def finish() -> None:
        names = ["sys.stdout"] if sys.stdout is not stdout or "write" in vars(stdout) else []
        for module, had in before.items():
            changed = (name for name, it in had.items() if vars(module).get(name) is not it)
            names += [f"{module.__name__}.{name}" for name in changed if callable(had[name])]
        for home in _WATCHED:
            found = list(getattr(sys.modules.get(home), "__dict__", {}).items())
            names += [f"{home}.{name}" for name, value in found if is_the_trees(value)]
        write(2, f"\ncladist-guard: {' '.join(names)}\n".encode())

    write = os.write
    atexit.register(finish)
