"""Opening the models that the settings name."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from cladist.core.errors import InputError
from cladist.core.protocols import Model
from cladist.core.settings import Settings
from cladist.core.settings.models import ModelSpec
from cladist.llm.command import CommandSender
from cladist.llm.prices import price_usd
from cladist.llm.providers import check_endpoint, check_name, find_endpoint
from cladist.llm.retry import RetryingModel, Sender


@asynccontextmanager
async def open_models(
    settings: Settings, *, stopping: asyncio.Event, notify: Callable[[str], None]
) -> AsyncIterator[dict[str, Model]]:
    """Give the ensemble's models by label, or raise ``InputError`` before any call.

    ``notify`` gets a line whenever a call waits to be tried again. Once ``stopping`` is set,
    such a call ends with ``ModelOutage``.
    """
    for spec in settings.models:
        _check(spec, settings)
    async with AsyncExitStack() as stack:
        yield {
            label: RetryingModel(spec, await _open(spec, settings, stack), stopping, notify)
            for label, spec in settings.ensemble.items()
        }


def _check(spec: ModelSpec, settings: Settings) -> None:
    check_name(spec)
    if spec.provider != "command":
        check_endpoint(spec, find_endpoint(spec, settings))
    if settings.budget.max_cost is not None and price_usd(spec, settings, 1, 1) is None:
        raise InputError(
            f"--max-cost needs a price, and none is known for {spec.name}. Add "
            "input_price=USD,output_price=USD (per million tokens) to the model, "
            "or limit the run with --max-calls."
        )


async def _open(spec: ModelSpec, settings: Settings, stack: AsyncExitStack) -> Sender:
    if spec.provider == "command":
        return CommandSender(spec, settings)
    from cladist.llm.adapter import open_api  # pydantic-ai takes a second to import

    return await stack.enter_async_context(open_api(spec, settings))
