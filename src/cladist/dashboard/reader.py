"""The one thread that reads for the pages, and the digests that it keeps."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from cladist.core.errors import CladistError
from cladist.dashboard.digest import Digest
from cladist.dashboard.visit import Subject

T = TypeVar("T")

_DIGESTS_KEPT = 8
_WAITED_FOR = 1000
"""A page waits for this many unread outcomes. With more, it shows what there is so far."""
_BREATH_S = 0.002


class Reader:
    """With one thread, digests need no locks, and no crowd of visitors can starve an engine."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="dashboard")
        self._digests: dict[str, Digest] = {}
        self._warming: dict[Digest, asyncio.Task[None]] = {}

    async def run(self, function: Callable[..., T], *args: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *args)

    async def digest(self, subject: Subject, *, whole: bool = False) -> Digest:
        """Return an experiment's digest. Unless it has to be whole, it may still be behind."""
        digest, sequence = await self.run(self._kept, subject), subject.experiment.sequence
        if whole or sequence - digest.seen <= _WAITED_FOR:
            await self._warm(digest, sequence, 0)
        elif digest not in self._warming:
            self._warming[digest] = asyncio.create_task(self._warm_quietly(digest, sequence))
            await self._warm(digest, _WAITED_FOR, 0)
        return digest

    def _kept(self, subject: Subject) -> Digest:
        id, settings = subject.experiment.id, subject.task.settings.search
        digest = self._digests.pop(id, None)
        revisions = subject.experiment.revisions
        if digest is None or digest.settings != settings or digest.revisions < revisions:
            digest = Digest(subject.records, settings, revisions)
        self._digests[id] = digest
        if len(self._digests) > _DIGESTS_KEPT:
            del self._digests[next(iter(self._digests))]
        return digest

    async def _warm(self, digest: Digest, sequence: int, pause_s: float) -> None:
        """Read a batch at a time, so that pages get their turns in between."""
        while digest.seen < sequence:
            await self.run(digest.advance, sequence)
            await asyncio.sleep(pause_s)

    async def _warm_quietly(self, digest: Digest, sequence: int) -> None:
        try:
            with suppress(CladistError):  # the next page meets the same fault, and shows it
                await self._warm(digest, sequence, _BREATH_S)
        finally:
            del self._warming[digest]
