"""One experiment's jobs, leased from a server."""

import asyncio
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Self

from cladist.client.connection import Away, ServerConnection
from cladist.client.patience import Patience
from cladist.core.constructions import Construction
from cladist.core.errors import InputError, NotFound, StaleLease, WrongState
from cladist.core.evaluation import Evaluation, Gate, Lease
from cladist.core.experiment import State
from cladist.core.scoring import failure
from cladist.wire.jobs import LONGEST_POLL_S, Body, Doubted, Granted, Renewal, Submission, Wanted
from cladist.wire.resources import Json

_LEASE_S = 60.0  # short, so that a lost machine's job is soon offered again


class RemoteQueue:
    """A ``WorkQueue`` that outlasts the server's absence. Setting ``stopping`` drains it."""

    def __init__(
        self,
        server: ServerConnection,
        experiment: Json,
        stopping: asyncio.Event,
        notify: Callable[[str], None],
        *,
        wait_while_paused: bool = True,
        limit: int | None = None,
        on_result: Callable[[Lease, Evaluation], None] = lambda *_: None,
    ) -> None:
        """``limit`` ends the queue after that many jobs."""
        self._patience = Patience(notify)
        self._server = server
        self._client = server.async_client()
        self._id, self._nickname = experiment["id"], experiment["nickname"]
        self.state, self.why = State.RUNNING, ""
        self._stopping = stopping
        self._notify = notify
        self._ends = [State.COMPLETED, State.FAILED] + [State.PAUSED] * (not wait_while_paused)
        self._is_over = False
        self._left = math.inf if limit is None else limit
        self._on_result = on_result
        self._turn = asyncio.Lock()  # one idle slot waits at the server, and the rest here

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.aclose()

    async def acquire(self, count: int) -> list[Lease]:
        async with self._turn:
            while self._left and not (self._is_over or self._stopping.is_set()):
                if leases := await self._poll(int(min(count, self._left))):
                    self._left -= len(leases)
                    return leases
        return []

    async def renew(self, lease: Lease) -> None:
        await self._extend(lease, lease.duration_s)

    async def give_back(self, lease: Lease) -> None:
        with suppress(StaleLease):
            await self._extend(lease, 0)

    async def hand_in(self, lease: Lease, found: Sequence[Construction]) -> None:
        with suppress(InputError, StaleLease), _holding():  # the job's result brings them again
            early = Evaluation(constructions=tuple(found))
            result = Submission(program=lease.program, token=lease.token, evaluation=early)
            await self._post("hand-in", result)

    async def submit(self, lease: Lease, evaluation: Evaluation) -> None:
        self._on_result(lease, evaluation)
        # One candidate's odd result must not end this worker, and then each other one in turn.
        bare = [replace(evaluation, artifacts={})] if evaluation.artifacts else []
        for version in [evaluation, *bare]:
            try:
                return await self._send(lease, version)
            except StaleLease:
                raise
            except InputError as error:
                self._notify(why := f"The server refused a result: {error}")
        return await self._send(lease, failure(Gate.EVALUATION, why))

    async def void(self, programs: Collection[int]) -> None:
        await self._post("void", Doubted(programs=sorted(programs)))

    async def _poll(self, count: int) -> list[Lease]:
        """Wait at the server for a job, a change of state or the order to stop."""
        wanted = Wanted(count=count, lease_s=_LEASE_S, wait_s=LONGEST_POLL_S, state=self.state)
        asking = asyncio.create_task(self._post("acquire", wanted, self._stopping))
        stopped = asyncio.create_task(self._stopping.wait())
        try:
            await asyncio.wait([asking, stopped], return_when=asyncio.FIRST_COMPLETED)
        finally:
            stopped.cancel()
            unanswered = asking.cancel()
        if unanswered or isinstance(asking.exception(), Away):
            return []
        granted = Granted.read(asking.result())
        before, self.state, self.why = self.state, State(granted.state), granted.message or ""
        self._is_over = self.state in self._ends and not granted.confirming
        if self.state not in (before, State.RUNNING) and not granted.confirming:
            waits = "" if self._is_over else f", so this worker waits. {self.why}"
            self._notify(f"{self._nickname} is {self.state}{waits or '.'}".rstrip())
        return granted.leases

    async def _extend(self, lease: Lease, lease_s: float) -> None:
        with _holding():
            renewal = Renewal(program=lease.program, token=lease.token, lease_s=lease_s)
            await self._post("renew", renewal)

    async def _send(self, lease: Lease, evaluation: Evaluation) -> None:
        with _holding():
            result = Submission(program=lease.program, token=lease.token, evaluation=evaluation)
            await self._post("submit", result)

    async def _post(self, route: str, body: Body, give_up: asyncio.Event | None = None) -> Any:
        path, sent = f"/work/{route}", body.plain()
        return await self._patience.repeat(
            lambda: self._server.post(self._client, path, sent, of=self._id), give_up
        )


@contextmanager
def _holding() -> Iterator[None]:
    try:
        yield
    except (WrongState, NotFound) as error:  # the second for a program that was given up
        raise StaleLease(str(error)) from None
