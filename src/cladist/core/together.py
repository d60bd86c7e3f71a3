"""What concurrent work needs beyond asyncio."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any


async def together(*work: Coroutine[Any, Any, object]) -> None:
    """Run all of it. The first error cancels the rest, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            for each in work:
                group.create_task(each)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__


async def wait(event: asyncio.Event, seconds: float) -> None:
    """Return when the event is set, or when the time is up."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


class Signal:
    """Wakes all who wait. Take ``next`` before looking, so that nothing between is missed."""

    def __init__(self) -> None:
        self.next = asyncio.Event()

    def fire(self) -> None:
        self.next.set()
        self.next = asyncio.Event()
