"""Time that passes only while this process runs."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

_TICK_S = 0.25


class AwakeTimer:
    """Leaves out the time in which the machine slept or the process was stopped.

    It ticks on the event loop, and a gap between two ticks counts for two ticks at most.
    """

    def __enter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        self._counted_s = 0.0
        self._ticked_at = self._loop.time()
        self._timeout: asyncio.Timeout | None = None
        self._deadline_s = math.inf
        self._next_tick = self._loop.call_later(_TICK_S, self._tick)
        return self

    def __exit__(self, *_: object) -> None:
        self._next_tick.cancel()

    @property
    def elapsed_s(self) -> float:
        return self._counted_s + min(self._loop.time() - self._ticked_at, 2 * _TICK_S)

    @asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[None]:
        """Act as ``asyncio.timeout``, by this clock."""
        async with asyncio.timeout(None) as self._timeout:
            self._deadline_s = self.elapsed_s + seconds
            try:
                yield
            finally:
                self._timeout = None

    def _tick(self) -> None:
        self._counted_s, self._ticked_at = self.elapsed_s, self._loop.time()
        if self._timeout and self._counted_s >= self._deadline_s:
            self._timeout.reschedule(self._ticked_at)
            self._timeout = None
        self._next_tick = self._loop.call_later(_TICK_S, self._tick)
