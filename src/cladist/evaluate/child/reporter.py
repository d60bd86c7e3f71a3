"""How a scorer tells what it has found, as it goes, so that a timeout loses nothing."""

from __future__ import annotations

import os
import threading
import time

from cladist.sandbox import frames

QUIET, LOUD, NEXT_STAGE, FOUND = b"q", b"l", b"s", b"f"
_MAX_TEXT = 20_000
_MAX_NOTES = 200


class Reporter:
    def __init__(self, report: int, control: int) -> None:
        self._report, self._control = report, control
        self._started, self._pid = time.monotonic(), os.getpid()
        self._lock = threading.Lock()
        self._notes = 0
        self._seal = os.urandom(8).hex()
        self.tell()  # the first message shows the seal, before any candidate has run

    def tell(self, **news: object) -> None:
        """Send some of the fields of ``evaluate.report.ReportMessage``."""
        frame = frames.encode({"seal": self._seal, **news})
        if os.getpid() == self._pid:  # a candidate's fork can return here too
            with self._lock:
                frames.write(self._report, frame)

    def enter(self, gate: str) -> None:
        self.tell(gate=gate, at_s=time.monotonic() - self._started)

    def note(self, label: str, text: str, *, cause: bool = False) -> None:
        """Send an insight. Those that give the cause of a failure are shown first."""
        self._notes += not cause
        if self._notes > _MAX_NOTES and not cause:
            return
        if len(text) > _MAX_TEXT:
            text = text[: _MAX_TEXT // 2] + text[-_MAX_TEXT // 2 :]
        self.tell(**{"cause" if cause else "note": [label, text]})

    def wait_for(self, state: bytes) -> None:
        """Wait until the machine is ours alone (QUIET), or ours to share again (LOUD)."""
        asked = time.monotonic()
        os.write(self._control, state)
        os.read(self._control, 1)
        self._started += time.monotonic() - asked

    def pass_on(self) -> None:
        """Have the report so far sent to the harness soon, and not only at the end."""
        os.write(self._control, FOUND)

    def next_stage(self) -> None:
        os.write(self._control, NEXT_STAGE)
