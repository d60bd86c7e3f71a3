"""Runs a coroutine to its end, and turns Ctrl-C into an orderly stop."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

from cladist.engine.control import Control

T = TypeVar("T")


def run_in_foreground(work: Coroutine[Any, Any, T], control: Control) -> T:
    """The first Ctrl-C lets work in flight finish. The second cancels it, and is raised.

    The event loop has a thread of its own, so this also works inside a notebook's loop.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    async def outcome() -> T:
        return await task

    def run() -> T:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(outcome())

    def ask_to_stop() -> None:
        control.interrupt()
        control.watcher.notice("Finishing the work in flight. Press Ctrl-C again to stop at once.")

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run)
        for reaction in (ask_to_stop, task.cancel):
            try:
                wait([running])
            except KeyboardInterrupt:
                with suppress(RuntimeError):  # the loop has just closed
                    loop.call_soon_threadsafe(reaction)
            else:
                return running.result()
    raise KeyboardInterrupt
