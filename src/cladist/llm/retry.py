"""The one place where a call's tries are held to the budget, timed, and repeated."""

import asyncio
import itertools
from collections.abc import Callable
from random import Random
from typing import Literal, Protocol, runtime_checkable

from cladist.core.errors import CladistError, ModelOutage, PromptTooLong, ToolsRefused
from cladist.core.models import Prompt, Quote, Reply
from cladist.core.protocols import Meter
from cladist.core.settings.models import ModelSpec
from cladist.core.together import wait
from cladist.llm.clock import AwakeTimer
from cladist.llm.providers import is_program, timeout_s
from cladist.llm.throttle import Throttle

_FIRST_WAIT_S = 0.1
_LONGEST_WAIT_S = 30.0
_FIRST_CONTACT_S = 3.0
_COMMAND_TRIES = 3
_TOOL_TRIES = 3

OUTLOOK = "The run pauses if it fails"
"""From these words on, the notice of a retry holds nothing that the provider said."""


class Sender(Protocol):
    """Makes single tries at one model."""

    @property
    def takes_tools(self) -> bool: ...

    @property
    def context_tokens(self) -> int | None: ...

    def quote(self, prompt: Prompt) -> Quote | None: ...

    async def send(self, prompt: Prompt, output_tokens: int | None) -> Reply:
        """Raise ``TransientError``, ``ModelRefused`` or ``ModelOutage`` if there is no reply."""


@runtime_checkable
class WaitingSender(Protocol):
    """A ``Sender`` that keeps a process waiting while its tool calls are carried out."""

    @property
    def reports_late(self) -> bool: ...

    async def hang_up(self, reply: Reply) -> Reply | None: ...


class TransientError(Exception):
    """A failure that waiting may cure."""

    def __init__(
        self,
        message: str,
        kind: Literal["failed", "rate_limit", "tools", "unreachable"] = "failed",
        retry_after_s: float | None = None,
        *,
        billed: bool = False,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after_s = retry_after_s
        self.billed = billed
        """Whether the provider may have charged for the try."""


class ToolsDoubted(ToolsRefused):
    """A server that has not yet worked with tools refused a request, and did not say why."""


class PromptTruncated(PromptTooLong):
    """The server dropped a part of the prompt, and answered the rest."""


class RetryingModel:
    """A ``Model`` that repeats single tries, with backoff, within the spec's patience."""

    def __init__(
        self,
        spec: ModelSpec,
        sender: Sender,
        stopping: asyncio.Event,
        notify: Callable[[str], None],
    ) -> None:
        self._spec = spec
        self._sender = sender
        self._stopping = stopping
        self._notify = notify
        self._throttle = Throttle()
        self._jitter = Random()  # Not the run's generator: waits must not change its course.
        self._reached = False
        self._replies = 0
        self._doubted_at: int | None = None
        self.tools_refusal = ""
        self.takes_tools = sender.takes_tools
        """False if the model is known to take no tools, or once its server has refused them."""
        self.context_tokens = sender.context_tokens
        """The size of its context window, where that is known."""
        self.reports_late = isinstance(sender, WaitingSender) and sender.reports_late

    async def hang_up(self, reply: Reply) -> Reply | None:
        sender = self._sender
        return await sender.hang_up(reply) if isinstance(sender, WaitingSender) else None

    def quote(self, prompt: Prompt) -> Quote | None:
        """Return the most that one try can cost, or None if the model has no price."""
        return self._sender.quote(prompt)

    async def complete(self, prompt: Prompt, meter: Meter | None = None) -> Reply:
        if prompt.tools and not self._sender.takes_tools:
            raise ToolsRefused(f"{self._spec.name} does not take tool calls.")
        failing_since_s = None
        backoff_s = _FIRST_WAIT_S
        replies = self._replies
        with AwakeTimer() as clock:
            for tries in itertools.count(1):
                try:
                    return await self._try_once(prompt, meter, clock)
                except ToolsRefused as refusal:
                    raise self._noted(refusal) from None
                except TransientError as failure:
                    if failure.kind == "tools" and tries >= _TOOL_TRIES:
                        message = f"{self._spec.name} fails when it is given tools ({failure})."
                        raise self._noted(ToolsDoubted(message, str(failure))) from None
                    # While other calls get replies, this one is in a queue, not in an outage.
                    queued = failure.kind == "rate_limit" and self._replies > replies
                    if failing_since_s is None or queued:
                        failing_since_s, replies = clock.elapsed_s, self._replies
                    left_s = self._time_left_s(failure, tries, clock.elapsed_s - failing_since_s)
                    wait_s = (failure.retry_after_s or 0) + backoff_s * self._jitter.uniform(0.5, 1)
                    await self._wait(min(wait_s, left_s), failure, tries, left_s)
                    backoff_s = min(2 * backoff_s, _LONGEST_WAIT_S)
        raise AssertionError("the count has no end")

    def _noted(self, refusal: ToolsRefused) -> ToolsRefused:
        """Give tools up. A doubt must come twice, with a reply between, to rule out an outage."""
        is_repeated = self._doubted_at is not None and self._replies > self._doubted_at
        if is_repeated or not isinstance(refusal, ToolsDoubted):
            self.takes_tools, self.tools_refusal = False, refusal.said
        self._doubted_at = self._replies
        return refusal

    async def _try_once(self, prompt: Prompt, meter: Meter | None, clock: AwakeTimer) -> Reply:
        queued = self._throttle.full
        async with self._throttle:
            if queued and self._stopping.is_set():
                raise ModelOutage(f"{self._spec.name} was rate-limited when the run stopped.")
            quote = self.quote(prompt) if meter else None
            if meter is None or quote is None:
                return await self._send(prompt, None, clock)
            output_tokens = await meter.admit(quote)
            try:
                return await self._send(prompt, output_tokens, clock)
            except Exception as error:
                await meter.fail(billed=_may_be_billed(error))
                raise

    async def _send(self, prompt: Prompt, output_tokens: int | None, clock: AwakeTimer) -> Reply:
        try:
            async with clock.timeout(timeout_s(self._spec)):
                reply = await self._sender.send(prompt, output_tokens)
        except TimeoutError:
            message = f"no reply within {timeout_s(self._spec):g} s, the model's timeout"
            raise TransientError(message, billed=True) from None
        except TransientError as failure:
            self._reached |= failure.kind != "unreachable"
            if failure.kind == "rate_limit":
                self._throttle.shrink()
            raise
        self._throttle.grow()
        self._reached = True
        self._replies += 1
        return reply

    def _time_left_s(self, failure: TransientError, tries: int, failing_s: float) -> float:
        """Return how much longer the call may wait, or raise ``ModelOutage``."""
        first_contact = failure.kind == "unreachable" and not self._reached
        patience_s = self._spec.patience
        left_s = (min(patience_s, _FIRST_CONTACT_S) if first_contact else patience_s) - failing_s
        if first_contact and left_s <= 0:
            cause = "has never answered. Check its address, and that the server is running"
        elif is_program(self._spec) and tries >= _COMMAND_TRIES:
            cause = f"failed {tries} times in a row"
        elif left_s <= 0:
            cause = f"kept failing for {patience_s:g} s. To wait longer, raise its patience"
        elif (failure.retry_after_s or 0) > left_s:
            cause = f"asks for a wait of {failure.retry_after_s:.0f} s, beyond its patience"
        else:
            return left_s
        raise ModelOutage(f"{self._spec.name} {cause}. The last error: {failure}") from None

    async def _wait(
        self, wait_s: float, failure: TransientError, tries: int, left_s: float
    ) -> None:
        if not self._stopping.is_set():
            is_command = is_program(self._spec)
            until = f"{_COMMAND_TRIES} times" if is_command else f"for another {left_s:.0f} s"
            self._notify(
                f"{self._spec.name} failed on try {tries}: {failure}. "
                f"{OUTLOOK} {until}. Trying again in {wait_s:.1f} s."
            )
            await wait(self._stopping, wait_s)
        if self._stopping.is_set():
            message = f"{self._spec.name} was failing when the run stopped: {failure}"
            raise ModelOutage(message) from None


def _may_be_billed(error: Exception) -> bool:
    if isinstance(error, TransientError):
        return error.billed
    return isinstance(error, PromptTruncated) or not isinstance(error, CladistError)
