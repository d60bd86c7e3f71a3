"""One experiment's jobs, leased from a server."""

import asyncio
import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from cladist.client.bodies import files_of, number_of, submission_body
from cladist.client.connection import Away, Connection
from cladist.client.patience import Patience, backoff
from cladist.core.errors import InputError, NotFound, StaleLease, WrongState
from cladist.core.evaluation import Evaluation, Gate, Job, Lease
from cladist.core.experiment import State
from cladist.core.scoring import failure
from cladist.core.together import wait
from cladist.wire.reading import MAX_BODY_BYTES
from cladist.wire.resources import Json, duration, evaluation_body

_LEASE_S = 60.0  # short, so that a lost machine's job is soon offered again
_FIRST_POLL_S = 0.02
_LONGEST_POLL_S = 2.0
_LOOK_S = 0.25
_ENVELOPE_BYTES = 8192


class RemoteQueue:
    """A ``WorkQueue`` that outlasts the server's absence. Setting ``stopping`` drains it."""

    def __init__(
        self,
        server: Connection,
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
        self._name, self._id = experiment["name"], experiment["id"]
        self._nickname = experiment["nickname"]
        self.state, self.why = State.RUNNING, ""
        self._stopping = stopping
        self._notify = notify
        self._ends = [State.COMPLETED, State.FAILED] + [State.PAUSED] * (not wait_while_paused)
        self._left = math.inf if limit is None else limit
        self._on_result = on_result
        self._looked_at = -math.inf

    async def acquire(self, count: int) -> list[Lease]:
        count, leases = int(min(count, self._left)), []
        self._left -= count  # before the wait, in which other slots ask too
        with suppress(Away):  # told to stop while the server was away
            leases = await self._poll(count) if count else []
        self._left += count - len(leases)
        return leases

    async def renew(self, lease: Lease) -> None:
        await self._extend(lease, lease.duration_s)

    async def give_back(self, lease: Lease) -> None:
        with suppress(StaleLease):
            await self._extend(lease, 0)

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

    async def _poll(self, count: int) -> list[Lease]:
        wanted = {"desiredProgramsCount": count, "leaseDuration": duration(_LEASE_S)}
        waits = backoff(_FIRST_POLL_S, _LONGEST_POLL_S)
        while not self._stopping.is_set() and self.state not in self._ends:
            found = await self._post("acquirePrograms", wanted, self._stopping)
            if programs := found.get("programs"):
                return [_lease(program, found) for program in programs]
            await self._look()
            if self.state not in self._ends:
                await wait(self._stopping, next(waits))
        return []

    async def _look(self) -> None:
        """Read the experiment's state, unless another slot has just done so."""
        if time.monotonic() - self._looked_at < _LOOK_S:
            return
        self._looked_at = time.monotonic()
        found = await self._patience.call(
            self._server.api, "GET", self._name, give_up=self._stopping
        )
        before, self.state = self.state, State(found["state"])
        self.why = found.get("stopMessage", "")
        if self.state not in (before, State.RUNNING):
            waits = "" if self.state in self._ends else f", so this worker waits. {self.why}"
            self._notify(f"{self._nickname} is {self.state}{waits or '.'}".rstrip())

    async def _extend(self, lease: Lease, duration_s: float) -> None:
        terms = {"lockToken": lease.token, "leaseDuration": duration(duration_s)}
        with _holding():
            await self._post("renewLease", {"program": self._program(lease), **terms})

    async def _send(self, lease: Lease, evaluation: Evaluation) -> None:
        body = submission_body(self._program(lease), lease.token, fitted(evaluation, self._notify))
        with _holding():
            await self._post("submitProgramsEvaluations", body)

    async def _post(self, method: str, body: Json, give_up: asyncio.Event | None = None) -> Any:
        name = f"{self._name}:{method}"
        return await self._patience.call(self._server.api, "POST", name, body, give_up=give_up)

    def _program(self, lease: Lease) -> str:
        return f"{self._name}/alphaEvolvePrograms/{self._id}-{lease.program}"


def fitted(evaluation: Evaluation, notify: Callable[[str], None]) -> Json:
    """Return an evaluation's body, without its artifacts if the server could not take them."""
    body = evaluation_body(evaluation)
    if len(json.dumps(body)) + _ENVELOPE_BYTES <= MAX_BODY_BYTES:
        return body
    notify("A program's artifacts are too large for the server. Its score is sent without them.")
    return evaluation_body(replace(evaluation, artifacts={}))


def _lease(program: Json, terms: Json) -> Lease:
    job = Job(files_of(program), objective=terms.get("objective"))
    duration_s = float(terms["leaseDuration"].removesuffix("s"))
    return Lease(number_of(program), job, program["lockToken"], duration_s)


@contextmanager
def _holding() -> Iterator[None]:
    try:
        yield
    except (WrongState, NotFound) as error:  # the second for a program that was given up
        raise StaleLease(str(error)) from None
