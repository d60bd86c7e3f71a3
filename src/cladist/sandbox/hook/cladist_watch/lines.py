"""Counts the repository's lines as they run, or notes which of some lines ever do."""

from __future__ import annotations

import dis
import sys
import threading
from types import CodeType, FrameType
from typing import Any

from .values import is_in

_MOST_EVENTS = 500_000
"""A function stops being followed after this many of its lines, so that a hot one stays quick."""


class LineCoverage:
    def __init__(self, tree: str, wanted: dict[str, list[int]], *, count: bool) -> None:
        self._tree, self._count = tree, count
        self._unseen = {f"{tree}/{path}": set(lines) for path, lines in wanted.items()}
        self._left: dict[CodeType, int] = {}
        self.seen: dict[str, list[int]] = {}
        self.executed = 0

    def start(self) -> None:
        if self._count or self._unseen:
            threading.settrace(self.on_call)
            sys.settrace(self.on_call)

    def resume(self) -> int:
        """Return the count. A coverage tool may have taken the tracing over."""
        if (self._count or self._unseen) and sys.gettrace() != self.on_call:
            self.start()
        if self._count:  # each call gets the same allowance
            self._left.clear()
        return self.executed

    def on_call(self, frame: FrameType, *_: object) -> Any:
        code = frame.f_code
        if (left := self._left.get(code)) is None:
            lines = {line for _, line in dis.findlinestarts(code)}
            followed = lines & self._unseen.get(code.co_filename, set())
            counted = self._count and is_in(self._tree, code.co_filename)
            left = self._left[code] = _MOST_EVENTS if followed or counted else 0
        return self._on_line if left > 0 else None

    def _on_line(self, frame: FrameType, *_: object) -> Any:
        code, self.executed = frame.f_code, self.executed + 1
        if frame.f_lineno in (unseen := self._unseen.get(code.co_filename, set())):
            unseen.remove(frame.f_lineno)
            self.seen.setdefault(code.co_filename[len(self._tree) + 1 :], []).append(frame.f_lineno)
        self._left[code] = self._left.get(code, _MOST_EVENTS) - 1
        frame.f_trace_lines = self._left[code] > 0
        return self._on_line
