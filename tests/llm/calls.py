"""Short ways to call a model."""

import asyncio
from contextlib import asynccontextmanager

from cladist.core.models import Prompt
from cladist.core.settings import Settings
from cladist.llm.ensemble import open_models
from cladist.llm.spec import parse_spec

PROMPT = Prompt("the fixed part", ("the request",))


@asynccontextmanager
async def opened(spec, *, stopping=None, notify=lambda line: None, **settings):
    settings = Settings(models=[parse_spec(spec)], **settings)
    async with open_models(settings, stopping=stopping or asyncio.Event(), notify=notify) as models:
        [model] = models.values()
        yield model


async def ask(spec, prompt=PROMPT, **arguments):
    async with opened(spec, **arguments) as model:
        return await model.complete(prompt)


def in_turn(*answers):
    """A script that gives each answer once, and then keeps to the last."""
    remaining = iter(answers)
    return lambda _: next(remaining, answers[-1])
