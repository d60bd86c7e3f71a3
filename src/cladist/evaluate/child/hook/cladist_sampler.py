"""A sampling profiler, which hardly slows the benchmark and gets along with its own tools."""

from __future__ import annotations

import atexit
import json
import signal
from collections import Counter
from types import FrameType

_INTERVAL_S = 0.001


def start(report: str, tree: str) -> None:
    """Count where in the tree this process spends its time, and add a line to the report."""
    functions: Counter[str] = Counter()
    lines: Counter[str] = Counter()

    def sample(_: int, frame: FrameType | None) -> None:
        stack = []
        while frame:
            path = frame.f_code.co_filename.removeprefix(f"{tree}/").removeprefix("./")
            if not path.startswith(("/", "<")) and "-packages/" not in path:
                stack.append((path, frame.f_code.co_name, frame.f_lineno))
            frame = frame.f_back
        functions.update({f"{path}:{name}" for path, name, _ in stack if name != "<module>"})
        lines[f"{stack[0][0]}:{stack[0][2]}" if stack else ""] += 1

    def finish() -> None:
        signal.setitimer(signal.ITIMER_PROF, 0)
        with open(report, "a", encoding="utf-8") as file:  # noqa: PTH123
            file.write(json.dumps({"functions": functions, "lines": lines}) + "\n")

    atexit.register(finish)
    signal.signal(signal.SIGPROF, sample)
    signal.siginterrupt(signal.SIGPROF, False)
    signal.setitimer(signal.ITIMER_PROF, _INTERVAL_S, _INTERVAL_S)
