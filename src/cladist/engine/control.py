"""How a running engine is told to stop."""

import asyncio

from cladist.core.experiment import State, Stop
from cladist.core.together import Signal, wait
from cladist.core.watcher import Watcher

INTERRUPTED = Stop(State.PAUSED, "interrupted")
HANDED_OVER = Stop(State.RUNNING, "handed_over")
"""The engine leaves without changing the experiment's state."""


class Halted(Exception):
    """Work that has to wait for the next resume."""


class Control:
    def __init__(self, watcher: Watcher | None = None) -> None:
        self.watcher = watcher or Watcher()
        self.stop: Stop | None = None
        self.stopping = asyncio.Event()
        self.interrupted = False
        self.leaving = False
        """The engine waits for its model calls, and for no evaluation."""
        self.waiting: str | None = None
        """What holds the search up, until the engine has stored it."""
        self.offered = Signal()
        """There is a new job."""
        self._news = asyncio.Event()

    def halt(self, stop: Stop) -> None:
        """Start nothing new. The first reason stands."""
        if self.stop is None:  # the engine says it again on each turn, and must not wake itself
            self.stop = stop
            self.stopping.set()
            self.wake()

    def interrupt(self) -> None:
        """Halt, and skip the confirmation too."""
        self.interrupted = True
        self.halt(INTERRUPTED)
        self.wake()

    def leave(self, stop: Stop) -> None:
        """Halt, and wait for no evaluation."""
        self.halt(stop)
        if not self.leaving:
            self.leaving = True
            self.wake()

    def report_wait(self, text: str) -> None:
        """Tell the user and the dashboard that a call is being tried again."""
        self.watcher.notice(text)
        self.waiting = text
        self.wake()

    def wake(self) -> None:
        """Have the engine read the store now, and not at its next poll."""
        self._news.set()

    async def sleep(self, seconds: float) -> None:
        """Wait for news. Other tasks get a turn even if there is some already."""
        await asyncio.sleep(0)
        await wait(self._news, seconds)
        self._news.clear()
