"""The one place where failed calls are tried again."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable
from random import Random
from typing import Literal

from cladist.core.errors import ModelOutage
from cladist.core.models import Prompt, Reply
from cladist.core.protocols import Meter
from cladist.core.settings.models import ModelSpec
from cladist.core.together import wait
from cladist.llm.throttle import Throttle

_FIRST_WAIT_S = 0.1
_LONGEST_WAIT_S = 30.0
_FIRST_CONTACT_S = 3.0
_COMMAND_TRIES = 3
_TIMEOUT_S = 20 * 60.0
_COMMAND_TIMEOUT_S = 60 * 60.0

Send = Callable[[Prompt], Awaitable[Reply]]
"""One try. It raises ``Transient`` or ``ModelRefused``."""


class Transient(Exception):
    """A failure that waiting may cure."""

    def __init__(
        self,
        message: str,
        kind: Literal["failed", "rate_limit", "unreachable"] = "failed",
        retry_after_s: float | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after_s = retry_after_s


def timeout_s(spec: ModelSpec) -> float:
    """Return how long one try may take. An agent or a person needs longer than a model."""
    return spec.timeout or (_COMMAND_TIMEOUT_S if spec.provider == "command" else _TIMEOUT_S)


class RetryingModel:
    """A ``Model`` that repeats single tries, with backoff, within the spec's patience."""

    def __init__(
        self, spec: ModelSpec, send: Send, stopping: asyncio.Event, notify: Callable[[str], None]
    ) -> None:
        self._spec = spec
        self._send = send
        self._stopping = stopping
        self._notify = notify
        self._throttle = Throttle()
        self._jitter = Random()  # Not the run's generator: waits must not change its course.
        self._reached = False
        self._last_reply_at = 0.0

    async def complete(self, prompt: Prompt, meter: Meter | None = None) -> Reply:
        failing_since = None
        backoff_s = _FIRST_WAIT_S
        for tries in itertools.count(1):
            try:
                return await self._try_once(prompt)
            except Transient as failure:
                failing_since = failing_since or time.monotonic()
                if failure.kind == "rate_limit":
                    # While other calls get replies, this one is in a queue, not in an outage.
                    failing_since = max(failing_since, self._last_reply_at)
                left_s = self._time_left_s(failure, tries, time.monotonic() - failing_since)
                wait_s = (failure.retry_after_s or 0) + backoff_s * self._jitter.uniform(0.5, 1)
                await self._wait(min(wait_s, left_s), failure)
                backoff_s = min(2 * backoff_s, _LONGEST_WAIT_S)
        raise AssertionError("the count has no end")

    async def _try_once(self, prompt: Prompt) -> Reply:
        queued = self._throttle.full
        async with self._throttle:
            if queued and self._stopping.is_set():
                raise ModelOutage(f"{self._spec.name} was rate-limited when the run stopped.")
            try:
                async with asyncio.timeout(timeout_s(self._spec)):
                    reply = await self._send(prompt)
            except TimeoutError:
                limit = f"{timeout_s(self._spec):g} s"
                raise Transient(f"no reply within {limit}, the model's timeout") from None
            except Transient as failure:
                self._reached |= failure.kind != "unreachable"
                if failure.kind == "rate_limit":
                    self._throttle.shrink()
                raise
            self._throttle.grow()
        self._reached = True
        self._last_reply_at = time.monotonic()
        return reply

    def _time_left_s(self, failure: Transient, tries: int, failing_s: float) -> float:
        """Return how much longer the call may wait, or raise ``ModelOutage``."""
        first_contact = failure.kind == "unreachable" and not self._reached
        patience_s = self._spec.patience
        left_s = (min(patience_s, _FIRST_CONTACT_S) if first_contact else patience_s) - failing_s
        if first_contact and left_s <= 0:
            verdict = "has never answered. Check its address, and that the server is running"
        elif self._spec.provider == "command" and tries >= _COMMAND_TRIES:
            verdict = f"failed {tries} times in a row"
        elif left_s <= 0:
            verdict = f"kept failing for {patience_s:g} s. To wait longer, raise its patience"
        elif (failure.retry_after_s or 0) > left_s:
            verdict = f"asks for a wait of {failure.retry_after_s:.0f} s, beyond its patience"
        else:
            return left_s
        raise ModelOutage(f"{self._spec.name} {verdict}. The last error: {failure}") from None

    async def _wait(self, wait_s: float, failure: Transient) -> None:
        if not self._stopping.is_set():
            self._notify(f"{self._spec.name}: {failure}. Trying again in {wait_s:.1f} s.")
            await wait(self._stopping, wait_s)
        if self._stopping.is_set():
            message = f"{self._spec.name} was failing when the run stopped: {failure}"
            raise ModelOutage(message) from None
