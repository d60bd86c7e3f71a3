"""Opening the models that the settings name."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path

from cladist.core.errors import InputError
from cladist.core.home import home
from cladist.core.protocols import Model
from cladist.core.settings import Settings
from cladist.core.settings.models import ModelSpec
from cladist.llm.command import CommandSender
from cladist.llm.function import FunctionSender, ModelFunction
from cladist.llm.prices import price_usd
from cladist.llm.providers import FUNCTION, check_endpoint, check_name, find_endpoint, is_program
from cladist.llm.retry import RetryingModel, Sender

_AGENTS = ("claude", "codex", "gemini", "opencode")


@asynccontextmanager
async def open_models(
    settings: Settings,
    *,
    stopping: asyncio.Event,
    notify: Callable[[str], None],
    closed: Sequence[Path] = (),
    functions: Mapping[str, ModelFunction] | None = None,
) -> AsyncIterator[dict[str, Model]]:
    """Give the ensemble's models by label, or raise ``InputError`` before any call.

    ``notify`` gets a line whenever a call waits to be tried again. Once ``stopping`` is set,
    such a call ends with ``ModelOutage``. A coding agent cannot reach the ``closed`` paths.
    """
    for spec in settings.models:
        _check(spec, settings)
    async with AsyncExitStack() as stack:

        async def sender_of(spec: ModelSpec) -> Sender:
            if spec.provider == "command":
                return CommandSender(spec, settings)
            if spec.provider == FUNCTION:
                return FunctionSender(spec, settings, _function(spec, functions or {}))
            if spec.provider == "agent":
                from cladist.llm.agents.sender import AgentSender  # the MCP SDK is slow to import

                agent = AgentSender(spec, settings, [home(), *closed])
                return await stack.enter_async_context(aclosing(agent))
            from cladist.llm.adapter import open_api  # pydantic-ai takes a second to import

            return await stack.enter_async_context(open_api(spec, settings))

        yield {
            label: RetryingModel(spec, await sender_of(spec), stopping, notify)
            for label, spec in settings.ensemble.items()
        }


def cost_obstacle(spec: ModelSpec, settings: Settings) -> str | None:
    """Say why no cost limit can hold for a model, and what would cure that."""
    if spec.provider == "agent":
        from cladist.llm.agents.sender import AgentSender

        return AgentSender(spec, settings, ()).cost_obstacle()
    if price_usd(spec, settings, 1, 1) is None:
        return (
            "it needs a price, and none is known. "
            "Add input_price=USD,output_price=USD (per million tokens) to the model"
        )
    return None


def model_notices(specs: Sequence[ModelSpec], *, has_cost_limit: bool) -> list[str]:
    """Say which models can pass a cost limit, and which commands have a safer form."""
    commands = [spec.target.split()[0] for spec in specs if spec.provider == "command"]
    notices = [
        f"command:{name} runs with your rights, and can read the evaluator. "
        f"--model agent:{name} gives it tools in the sandbox instead, and records its tokens."
        for name in dict.fromkeys(Path(word.strip("'\"")).name for word in commands)
        if name in _AGENTS
    ]
    if has_cost_limit and any(map(is_program, specs)):
        notices.append(
            "A command, a coding agent or a function cannot be held to an output limit. "
            "Its calls run one at a time, and the last one may pass the cost limit."
        )
    return notices


def _check(spec: ModelSpec, settings: Settings) -> None:
    check_name(spec)
    if not is_program(spec):
        check_endpoint(spec, find_endpoint(spec, settings))
    if settings.budget.max_cost is not None and (why := cost_obstacle(spec, settings)):
        raise InputError(
            f"--max-cost cannot hold for {spec.name}: {why}, or limit the run with --max-calls."
        )


def _function(spec: ModelSpec, functions: Mapping[str, ModelFunction]) -> ModelFunction:
    if spec.name not in functions:
        raise InputError(
            f"The model {spec.name} is a Python function. Pass it again, as in "
            f"cladist.resume(NAME, model={spec.target}), or name another with --model."
        )
    return functions[spec.name]
