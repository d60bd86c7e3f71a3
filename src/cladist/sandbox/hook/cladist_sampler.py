"""Samples the lines that a Python is at, from a thread of its own.

It is there from the first instruction and needs no privilege, which a profiler that attaches from
outside cannot offer. ``evaluate/child/profiles.py`` reads what it writes.
"""

from __future__ import annotations

import _thread
import atexit
import json
import os
import sys
from collections import Counter
from time import perf_counter, sleep
from types import FrameType

_INTERVAL_S, _SAVE_EVERY_S = 0.001, 0.25
_WAITING = (
    "threading.py",
    "queue.py",
    "selectors.py",
    "connection.py",
    "thread.py",
    "popen_fork.py",
)


def _line_of(frame: FrameType) -> int:
    """A loop's jump back may have no line, and is just where Python gives way."""
    if frame.f_lineno:
        return frame.f_lineno
    before = [at for start, _, at in frame.f_code.co_lines() if at and start <= frame.f_lasti]
    return before[-1] if before else frame.f_code.co_firstlineno


def start(report: str, tree: str) -> None:
    """Add the seconds in each stack of the tree's own lines to the report."""
    stacks: Counter[str] = Counter()

    def sample(frame: FrameType | None, seconds: float) -> None:
        if frame is None or frame.f_code.co_filename.endswith(_WAITING):
            return
        # Python gives way at the next call, so one that has only just begun is not the cause.
        if frame.f_lineno == frame.f_code.co_firstlineno:
            frame = frame.f_back
        stack: dict[str, None] = {}
        while frame:
            path = frame.f_code.co_filename.removeprefix(f"{tree}/").removeprefix("./")
            if not stack and path.startswith("<frozen importlib"):
                return  # importing a library is start-up
            if not path.startswith(("/", "<")) and "-packages/" not in path:
                stack[f"{path}:{_line_of(frame)}"] = None
            frame = frame.f_back
        stacks["\n".join(stack)] += seconds  # type: ignore[assignment]

    def save() -> None:
        taken = {stack: stacks.pop(stack, 0) for stack in list(stacks)}
        with open(report, "a", encoding="utf-8") as file:  # noqa: PTH123
            file.write(json.dumps(taken) + "\n")

    def run() -> None:
        began_s = last_s = saved_s = perf_counter()
        while True:
            sleep(_INTERVAL_S)
            now_s, frames = perf_counter(), sys._current_frames()
            del frames[_thread.get_ident()]
            for frame in frames.values():
                sample(frame, now_s - last_s)  # a long call of native code is one late sample
            # A forked worker ends without a word, and perhaps soon.
            if now_s > saved_s + min(_SAVE_EVERY_S, (now_s - began_s) / 8):
                save()
                saved_s = now_s
            last_s = now_s

    def begin() -> None:
        stacks.clear()
        _thread.start_new_thread(run, ())

    sys.setswitchinterval(_INTERVAL_S)
    atexit.register(save)
    os.register_at_fork(after_in_child=begin)
    begin()
