"""Time limits that leave out the time during which the machine slept or we were stopped."""

from __future__ import annotations

import time

LONGEST_GAP_S = 1.5


class AwakeClock:
    """Counts seconds. It must be read several times a second, and takes a gap for a sleep."""

    def __init__(self) -> None:
        self.slept = False
        self._awake_s = 0.0
        self._last = time.monotonic(), time.time()

    def read(self) -> float:
        last, self._last = self._last, (time.monotonic(), time.time())
        gap_s = self._last[0] - last[0]
        # The monotonic clock runs on while a process is stopped, but not in a suspend.
        self.slept |= max(gap_s, self._last[1] - last[1]) > LONGEST_GAP_S
        self._awake_s += gap_s if gap_s <= LONGEST_GAP_S else 0
        return self._awake_s
