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
    within: Counter[str] = Counter()
    own: Counter[str] = Counter()

    def sample(_: int, frame: FrameType | None) -> None:
        # Python takes a signal at the next call, so one that has only just begun is not the cause.
        if frame and frame.f_lineno == frame.f_code.co_firstlineno:
            frame = frame.f_back
        stack = []
        while frame:
            path = frame.f_code.co_filename.removeprefix(f"{tree}/").removeprefix("./")
            if not path.startswith(("/", "<")) and "-packages/" not in path:
                stack.append(f"{path}:{frame.f_code.co_name}")
            frame = frame.f_back
        within.update(set(stack))
        own[stack[0] if stack else ""] += 1

    def finish() -> None:
        signal.setitimer(signal.ITIMER_PROF, 0)
        with open(report, "a", encoding="utf-8") as file:  # noqa: PTH123
            file.write(json.dumps({"within": within, "own": own}) + "\n")

    atexit.register(finish)
    signal.signal(signal.SIGPROF, sample)
    signal.siginterrupt(signal.SIGPROF, False)
    signal.setitimer(signal.ITIMER_PROF, _INTERVAL_S, _INTERVAL_S)
