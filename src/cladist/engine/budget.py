"""The budget of calls and dollars, and the one way to a model."""

import asyncio
import math
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from cladist.core.errors import OutOfCalls, StoreError
from cladist.core.experiment import Experiment, State
from cladist.core.models import Call, CallPurpose, Prompt, Quote, Reply
from cladist.core.protocols import Model
from cladist.core.settings import Settings
from cladist.core.together import Signal, wait
from cladist.engine.control import Control, Halted
from cladist.store import unsaved
from cladist.store.experiment_store import ExperimentStore
from cladist.store.spending import Room

REMEMBERED_SIZES = 20
_AMPLE_TOKENS = 32_000
"""While other tries are in flight, one waits for them rather than take a lower limit."""
_LEAST_TOKENS = 256
_POLL_S = 1.0


class CallBudget:
    """Counts calls from the moment that they are promised, and each try at its worst case."""

    def __init__(
        self,
        settings: Settings,
        experiment: Experiment,
        models: Mapping[str, Model],
        records: ExperimentStore,
        control: Control,
        cap_usd: float | None = None,
    ) -> None:
        """``cap_usd`` is the most that the experiment's project may spend."""
        self.promised: set[int] = set()
        """The attempts whose next call has its share of the budget."""
        self.gradings = 0
        """Calls that are kept for grading the programs under way."""
        self._budget = budget = settings.budget
        self._concurrency = settings.concurrency
        self._cap_usd = cap_usd
        self._calls = experiment.calls
        self._models = models
        self._records = records
        self._control = control
        spent = budget.max_cost is not None and experiment.known_cost_usd >= budget.max_cost
        self._spent = "max_cost" if spent else None
        self._sizes: defaultdict[str, deque[int]] = defaultdict(
            partial(deque, maxlen=REMEMBERED_SIZES)
        )
        self._line = asyncio.Lock()
        self._freed = Signal()
        self.is_short = False
        """A try waits for money that those in flight may leave."""

    def remember(self, sizes: Iterable[tuple[str, int]]) -> None:
        """Take in how many tokens each model's replies have had."""
        for model, size in sizes:
            self._sizes[model].append(size)

    def obstacle(self, calls: int = 1) -> str | None:
        """Name the budget that has no room for this many further calls."""
        max_calls = self._budget.max_calls
        wanted = len(self.promised) + self.gradings + calls
        if max_calls is not None and self._calls + wanted > max_calls:
            return "max_calls"
        return self._spent

    async def call(
        self, attempt: int, model: str, prompt: Prompt, purpose: CallPurpose, step: int, kept: int
    ) -> Reply:
        """Call a model if the budget allows, and store the reply before anyone sees it."""
        self._check_running(purpose)
        if purpose == "grading":
            max_calls = self._budget.max_calls
            allowed = max_calls is None or self._calls + len(self.promised) < max_calls
        else:
            allowed = attempt in self.promised or not self.obstacle()
        if not allowed:
            raise OutOfCalls("The budget allows no further model call.")
        self.promised.add(attempt)
        meter, started = _Meter(self, attempt, model, purpose), time.monotonic()
        try:
            reply = await self._models[model].complete(prompt, meter)
            waited_s = time.monotonic() - started - meter.waited_s
            reserved_usd, meter.reserved_usd = meter.reserved_usd, None
            call = Call(attempt, purpose, model, prompt, reply)
            await self._save(call, step, kept, waited_s, reserved_usd)
        except Exception:  # a cancelled try is written off with its owner
            await meter.fail(billed=True)
            raise
        finally:
            self.promised.discard(attempt)
        self._calls += 1
        self._sizes[model].append(reply.output_tokens)
        self._freed.fire()
        return reply

    async def reserve(
        self, quote: Quote, model: str, purpose: CallPurpose
    ) -> tuple[int | None, float]:
        """Wait for room for a try, and return its output limit and the dollars set aside."""
        records, sizes = self._records, self._sizes[model]
        async with self._line:
            try:
                while True:
                    freed = self._freed.next
                    gradings = self.gradings * (purpose != "grading")
                    fit = partial(_fit, quote, list(sizes), self._concurrency, gradings)
                    room = await records.run(
                        records.spending.reserve,
                        lambda room, fit=fit: (fit(room) or (None, None))[1],  # type: ignore[misc]
                        self._budget.max_cost,
                        self._cap_usd,
                    )
                    if found := fit(room):
                        return found
                    if not fit(Room(room.later_usd, room.later_usd, alone=True)):
                        self._spent = "spend_cap" if room.capped else "max_cost"
                        raise OutOfCalls("What is left of the budget cannot pay for a reply.")
                    self.is_short = True
                    await wait(freed, _POLL_S)
                    self._check_running(purpose)
            finally:
                self.is_short = False

    async def end_try(self, attempt: int, reserved_usd: float, *, billed: bool) -> None:
        records = self._records
        await records.run(records.spending.end_try, attempt, reserved_usd, billed=billed)
        self._freed.fire()

    def _check_running(self, purpose: CallPurpose) -> None:
        stop = self._control.stop
        if stop and stop.state is not State.COMPLETED:
            raise Halted
        if stop and purpose != "grading":
            raise OutOfCalls("The run is over.")

    async def _save(
        self, call: Call, step: int, kept: int, waited_s: float, reserved_usd: float | None
    ) -> None:
        """A store that is away is waited for. One that has a fault gets the reply on resuming."""
        records = self._records
        waited = False
        while True:
            try:
                return await records.run(
                    records.steps.save_call,
                    call,
                    step,
                    kept=kept,
                    waited_s=waited_s,
                    reserved_usd=reserved_usd,
                )
            except StoreError as error:
                try:
                    unsaved.put_aside(records.id, call, step, reserved_usd)
                except OSError:
                    if not waited:
                        self._control.watcher.notice(f"A paid reply waits to be stored. {error}")
                    waited = True
                    await asyncio.sleep(_POLL_S)
                else:
                    raise


class _Meter:
    """The reservation of one call's latest try."""

    def __init__(self, budget: CallBudget, attempt: int, model: str, purpose: CallPurpose) -> None:
        self.reserved_usd: float | None = None
        self.waited_s = 0.0
        self._budget = budget
        self._attempt = attempt
        self._model = model
        self._purpose = purpose

    async def admit(self, quote: Quote) -> int | None:
        started = time.monotonic()
        limit, self.reserved_usd = await self._budget.reserve(quote, self._model, self._purpose)
        self.waited_s += time.monotonic() - started
        return limit

    async def fail(self, *, billed: bool) -> None:
        reserved_usd, self.reserved_usd = self.reserved_usd, None
        if reserved_usd is not None:
            await self._budget.end_try(self._attempt, reserved_usd, billed=billed)


def _fit(
    quote: Quote, sizes: Sequence[int], concurrency: int, gradings: int, room: Room
) -> tuple[int | None, float] | None:
    """Return a try's output limit and its worst case, or None if it does not fit now.

    ``sizes`` are those of the model's latest replies. A limit below the ordinary ones would
    pay for a reply that is cut off. Each of the ``gradings`` to come keeps an ordinary share.
    """

    def cost(tokens: int) -> float:
        return quote.prompt_usd + tokens * quote.output_token_usd

    def affordable(usd: float) -> float:
        left = usd - quote.prompt_usd
        return left // quote.output_token_usd if quote.output_token_usd else math.inf

    usual = sorted(sizes)[len(sizes) * 9 // 10] if sizes else 0
    full = quote.output_tokens
    if room.later_usd == math.inf:
        return None, cost(usual if full is None else full)
    usable = room.now_usd - gradings * cost(usual) * bool(sizes)
    if full is None:  # nothing bounds it, so it goes alone, and can pass the limit only once
        return (None, cost(usual)) if room.alone and cost(usual) <= usable else None
    ample = max([_AMPLE_TOKENS, *(2 * size for size in sizes)])
    share = max(ample, affordable(room.later_usd / concurrency))
    limit = int(min(full, share, affordable(usable)))
    ordinary = math.ceil(1.1 * usual) if sizes else _LEAST_TOKENS
    if cost(limit) > usable or limit < min(full, max(ordinary, 1) if room.alone else ample):
        return None
    return limit, cost(limit)
