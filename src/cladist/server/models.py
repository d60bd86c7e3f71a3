"""The operator's models, as an experiment may use them: under their public names, within a cap."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from cladist.core.errors import InputError, ModelOutage, ModelRefused, StoreError
from cladist.core.experiment import State, Stop
from cladist.core.models import Prompt, Reply
from cladist.core.protocols import Model
from cladist.core.settings import Settings
from cladist.core.settings.models import ModelSpec
from cladist.engine.control import Control, Halted
from cladist.llm.ensemble import open_models
from cladist.llm.prices import price_usd
from cladist.server.offer import Offer
from cladist.store.projects import LimitReached, Projects, Spend
from cladist.store.store import Store

_log = logging.getLogger(__name__)
_CURE = "The server's log has the cause. Once its operator has mended that, resume the experiment."


def check_cap(project: str, cap_usd: float | None, spend: Spend) -> None:
    if cap_usd is not None and not _fits(spend, 1, cap_usd):
        raise LimitReached(
            f"Project {project} has spent ${spend.usd:.2f} of its cap of ${cap_usd:.2f}. "
            "The server's operator can raise the cap."
        )


def _fits(spend: Spend, calls: int, cap_usd: float) -> bool:
    if not spend.calls:  # the first call goes alone, and shows what a call costs
        return calls == 1 and cap_usd > 0
    return spend.usd + calls * spend.usd / spend.calls <= cap_usd


class Meter:
    """Charges calls to their projects, and counts those in flight against the caps."""

    def __init__(self, store: Store, offer: Offer) -> None:
        self._run = store.run
        self._projects = Projects(store)
        self._offer = offer
        self._in_flight: Counter[str] = Counter()
        self._landed = asyncio.Condition()

    async def call(self, project: str, model: Model, prompt: Prompt, meter: object = None) -> Reply:
        await self._admit(project)
        try:
            reply = await model.complete(prompt)
            await self._charge(project, reply)
            return reply
        finally:
            async with self._landed:
                self._in_flight[project] -= 1
                self._landed.notify_all()

    async def _admit(self, project: str) -> None:
        cap_usd = self._offer.cap_usd(project)
        async with self._landed:
            while cap_usd is not None:
                spend = await self._run(self._projects.spend, project)
                check_cap(project, cap_usd, spend)
                if _fits(spend, self._in_flight[project] + 1, cap_usd):
                    break
                await self._landed.wait()
            self._in_flight[project] += 1

    async def _charge(self, project: str, reply: Reply) -> None:
        if reply.cost_usd is None:
            return
        try:
            await self._run(self._projects.charge, project, reply.cost_usd)
        except StoreError as error:  # the reply must still get its chance to be stored
            _log.error("A call of $%g was not charged to %s: %s", reply.cost_usd, project, error)


@dataclass(frozen=True, slots=True)
class _Served:
    """A model whose errors name no endpoint, key or path, since clients read them."""

    name: str
    model: Model
    project: str
    meter: Meter
    control: Control

    async def complete(self, prompt: Prompt, meter: object = None) -> Reply:
        try:
            return await self.meter.call(self.project, self.model, prompt)
        except LimitReached as error:
            self.control.halt(Stop(State.PAUSED, "spend_cap", str(error)))
            raise Halted from None
        except (ModelRefused, ModelOutage) as error:
            _log.error("%s: %s", self.name, error)
            what = "refused a call" if isinstance(error, ModelRefused) else "kept failing"
            raise type(error)(f"The model {self.name} {what}. {_CURE}") from None


@asynccontextmanager
async def open_served(
    offer: Offer, meter: Meter, project: str, settings: Settings, control: Control
) -> AsyncIterator[dict[str, Model]]:
    """Open the models that an experiment's settings name, or raise ``ModelRefused``."""
    async with AsyncExitStack() as stack:
        models: dict[str, Model] = {}
        for name, wanted in settings.ensemble.items():
            if name not in offer.models:
                raise ModelRefused(f"This server no longer offers the model {name}.")
            model = await _open(offer, name, wanted, settings.concurrency, control, stack)
            models[name] = _Served(name, model, project, meter, control)
        yield models


async def _open(
    offer: Offer,
    name: str,
    wanted: ModelSpec,
    concurrency: int,
    control: Control,
    stack: AsyncExitStack,
) -> Model:
    """Open a model with as many of the client's options as it takes."""
    spec = offer.models[name]
    for options in (
        {"temperature", "reasoning_effort"},
        {"temperature"},
        {"reasoning_effort"},
        set(),
    ):
        tuned = spec.model_copy(update=wanted.model_dump(include=options, exclude_none=True))
        settings = offer.settings_for(tuned, concurrency)
        try:
            opened = open_models(settings, stopping=control.stopping, notify=_log.warning)
            return (await stack.enter_async_context(opened))[spec.name]
        except InputError as error:
            _log.warning("%s: %s", name, error)
    raise ModelRefused(f"The model {name} cannot be opened. {_CURE}")


async def check_offer(offer: Offer) -> None:
    """Refuse, before the server starts, a model that could not be called or capped."""
    for spec in set(offer.models.values()):
        settings = offer.settings_for(spec)
        async with open_models(settings, stopping=asyncio.Event(), notify=_log.warning):
            if offer.settings.spend_caps and price_usd(spec, settings, 1, 1) is None:
                raise InputError(
                    f"spend_caps needs a price, and none is known for {spec.name}. Add "
                    "input_price=USD,output_price=USD (per million tokens) to the model."
                )
