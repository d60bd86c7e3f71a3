"""Waiting for a server that is away."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, TypeVar

from cladist.client.connection import Away
from cladist.core.together import wait

T = TypeVar("T")

_FIRST_RETRY_S = 0.25
_LONGEST_RETRY_S = 10.0
_LONGEST_RETRY_AFTER_S = 600.0


def backoff(first_s: float, longest_s: float) -> Iterator[float]:
    """Yield growing waits, drawn at random so that many workers do not come back together."""
    while True:
        yield random.uniform(first_s / 2, first_s)
        first_s = min(2 * first_s, longest_s)


class Patience:
    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._waiting = False

    async def call(
        self, request: Callable[..., T], *args: Any, give_up: asyncio.Event | None = None
    ) -> T:
        """Repeat a blocking request until it is answered."""
        return await self.repeat(lambda: asyncio.to_thread(request, *args), give_up)

    async def repeat(
        self, request: Callable[[], Awaitable[T]], give_up: asyncio.Event | None = None
    ) -> T:
        """Repeat a request until it is answered. Only ``give_up`` lets ``Away`` out."""
        give_up, waits = give_up or asyncio.Event(), backoff(_FIRST_RETRY_S, _LONGEST_RETRY_S)
        while True:
            try:
                answer = await request()
            except Away as away:
                if not self._waiting:
                    self._notify(f"Waiting for the server, with every result kept. {away}")
                self._waiting = True
                await wait(give_up, min(away.retry_after_s, _LONGEST_RETRY_AFTER_S) + next(waits))
                if give_up.is_set():
                    raise
                continue
            if self._waiting:
                self._notify("The server is back.")
            self._waiting = False
            return answer
