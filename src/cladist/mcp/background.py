"""Starts ``ae run`` as a process that outlives the agent's conversation."""

import asyncio
import json
import subprocess
import sys
from contextlib import suppress

from cladist.compat.load import load_task
from cladist.core.errors import InputError, NotFound
from cladist.core.experiment import State
from cladist.core.home import home, user_settings
from cladist.experiment.options import read_options
from cladist.mcp.arguments import StartRunTool
from cladist.store.nicknames import random_nickname
from cladist.store.store import Store

_POLL_S = 0.2


async def start_run(request: StartRunTool, store: Store, location: str) -> str:
    """Return the experiment's name once it runs, or raise what it was refused with."""
    options = request.options()
    changes, _ = read_options("start_run", options)  # type: ignore[arg-type]
    task = await asyncio.to_thread(load_task, request.task, changes, user_settings())
    if task.settings.models and not (request.max_cost or request.max_calls):
        raise InputError(
            "A run with a model spends the user's money, and needs an explicit budget. "
            "Ask them, and give max_cost or max_calls."
        )
    name = options.setdefault("name", random_nickname(numbered=True))
    store.check_free(name)
    (folder := home() / "logs").mkdir(parents=True, exist_ok=True)
    log = folder / f"{name}.log"
    words = [sys.executable, "-P", "-m", "cladist", f"--store={location}", "run", *_flags(options)]
    with log.open("wb") as stream:
        process = await asyncio.to_thread(
            subprocess.Popen,
            [*words, "--", request.task],
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            start_new_session=True,
        )
    while True:
        has_ended = process.poll() is not None
        with suppress(NotFound):
            if store.find(name).experiment().state is not State.CREATED:
                return str(name)
        if has_ended:
            raise InputError(log.read_text(errors="replace"))
        await asyncio.sleep(_POLL_S)


def _flags(options: dict[str, object]) -> list[str]:
    flags = []
    for name, value in options.items():
        if isinstance(value, dict):
            flags += [f"--param={key}={json.dumps(it)}" for key, it in value.items()]
        else:
            values = value if isinstance(value, list) else [value]
            flags += [f"--{name.replace('_', '-')}={it}" for it in values]
    return flags
