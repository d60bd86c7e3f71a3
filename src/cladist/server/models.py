"""The operator's models, as an experiment may use them: under their public names."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from cladist.core.errors import InputError, ModelOutage, ModelRefused
from cladist.core.models import Prompt, Reply
from cladist.core.protocols import Meter, Model
from cladist.core.settings import Settings
from cladist.core.settings.models import ModelSpec
from cladist.engine.control import Control
from cladist.llm.ensemble import cost_obstacle, open_models
from cladist.llm.retry import OUTLOOK
from cladist.server.offer import Offer
from cladist.store.projects import LimitReached

_log = logging.getLogger(__name__)
_WHERE = "The server's log has the cause."
_CURE = f"{_WHERE} Once its operator has mended that, resume the experiment."


def check_cap(project: str, cap_usd: float | None, spent_usd: float) -> None:
    if cap_usd is not None and spent_usd >= cap_usd:
        raise LimitReached(
            f"Project {project} has spent ${spent_usd:.2f} of its cap of ${cap_usd:.2f}. "
            "The server's operator can raise the cap."
        )


@dataclass(frozen=True, slots=True)
class _Served:
    """A model whose errors name no endpoint, key or path, since clients read them."""

    name: str
    model: Model

    @property
    def takes_tools(self) -> bool:
        return self.model.takes_tools

    @property
    def tools_refusal(self) -> str:
        return ""

    @property
    def context_tokens(self) -> int | None:
        return self.model.context_tokens

    @property
    def reports_late(self) -> bool:
        return self.model.reports_late

    async def hang_up(self, reply: Reply) -> Reply | None:
        return await self.model.hang_up(reply)

    async def complete(self, prompt: Prompt, meter: Meter | None = None) -> Reply:
        try:
            return await self.model.complete(prompt, meter)
        except (ModelRefused, ModelOutage) as error:
            _log.error("%s: %s", self.name, error)
            what = "refused a call" if isinstance(error, ModelRefused) else "kept failing"
            raise type(error)(f"The model {self.name} {what}. {_CURE}") from None


@asynccontextmanager
async def open_served(
    offer: Offer, settings: Settings, control: Control
) -> AsyncIterator[dict[str, Model]]:
    """Open the models that an experiment's settings name, or raise ``ModelRefused``."""
    async with AsyncExitStack() as stack:
        models: dict[str, Model] = {}
        for name, wanted in settings.ensemble.items():
            if name not in offer.models:
                raise ModelRefused(f"This server no longer offers the model {name}.")
            model = await _open(offer, name, wanted, settings.concurrency, control, stack)
            models[name] = _Served(name, model)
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

    def notify(text: str) -> None:
        _log.warning("%s", text)
        outlook = "".join(text.rpartition(OUTLOOK)[1:]) if OUTLOOK in text else ""
        control.report_wait(f"The model {name} fails. {_WHERE} {outlook}".strip())

    for options in (
        {"temperature", "reasoning_effort"},
        {"temperature"},
        {"reasoning_effort"},
        set(),
    ):
        tuned = spec.model_copy(update=wanted.model_dump(include=options, exclude_none=True))
        settings = offer.settings_for(tuned, concurrency)
        try:
            opened = open_models(
                settings, stopping=control.stopping, notify=notify, closed=offer.private
            )
            return (await stack.enter_async_context(opened))[spec.name]
        except InputError as error:
            _log.warning("%s: %s", name, error)
    raise ModelRefused(f"The model {name} cannot be opened. {_CURE}")


async def check_offer(offer: Offer) -> None:
    """Refuse, before the server starts, a model that could not be called or capped."""
    for spec in set(offer.models.values()):
        settings = offer.settings_for(spec)
        async with open_models(settings, stopping=asyncio.Event(), notify=_log.warning):
            if offer.settings.spend_caps and (why := cost_obstacle(spec, settings)):
                raise InputError(f"spend_caps cannot hold for {spec.name}: {why}.")
