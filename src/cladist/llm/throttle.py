"""Fitting the calls in flight to a provider's rate limit."""

import asyncio
import math

# Four replies win back what one refusal took. The limit therefore falls while more than a
# fifth of the calls are refused, and stray refusals do not slow a run.
_GAIN_PER_REPLY = 0.25


class Throttle:
    """A limit on calls in flight. There is none until the provider asks for fewer."""

    def __init__(self) -> None:
        self._limit = math.inf
        self._in_flight = 0
        self._freed = asyncio.Event()

    @property
    def full(self) -> bool:
        return self._in_flight + 1 > self._limit

    async def __aenter__(self) -> None:
        while self.full:
            self._freed.clear()
            await self._freed.wait()
        self._in_flight += 1

    async def __aexit__(self, *_: object) -> None:
        self._in_flight -= 1
        self._freed.set()

    def shrink(self) -> None:
        """Note a rate limit, from inside the call that met it."""
        self._limit = max(1, min(self._limit, self._in_flight) - 1)

    def grow(self) -> None:
        """Note a reply, from inside the call that got it."""
        self._limit += _GAIN_PER_REPLY
