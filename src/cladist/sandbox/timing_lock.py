"""Lets an evaluation that is timing something have the machine to itself."""

import asyncio


class TimingLock:
    """Many may share it, or one may hold it alone. Those who wait to be alone go first."""

    def __init__(self) -> None:
        self._sharing: set[object] = set()
        self._queue: list[object] = []
        self._changed = asyncio.Event()

    async def share(self, who: object) -> None:
        self.leave(who)
        while self._queue:
            await self._changed.wait()
        self._sharing.add(who)

    async def hold(self, who: object) -> None:
        self.leave(who)
        self._queue.append(who)
        while self._sharing or self._queue[0] is not who:
            await self._changed.wait()

    def leave(self, who: object) -> None:
        self._sharing.discard(who)
        self._queue = [other for other in self._queue if other is not who]
        self._changed.set()
        self._changed.clear()
