"""What ``ae dashboard`` has in place of a server's tokens and engines."""

import asyncio
import os
import re
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping

from cladist.core.access import Grant, Role, Unauthenticated
from cladist.core.errors import CladistError, InputError
from cladist.core.experiment import Experiment
from cladist.core.home import home
from cladist.dashboard.visit import Subject
from cladist.llm.providers import PROVIDERS, check_endpoint, find_endpoint
from cladist.store.store import Store
from cladist.store.tokens import digest

_POLL_S = 0.1
_LOG_TAIL = 2000
_ERROR = re.compile(r"^Error: ", re.MULTILINE)
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):\n(?:[ \t].*\n)*")


def key_holders(key: str) -> Callable[[str | None], Grant]:
    """Admit only those who hold the key."""

    def identify(secret: str | None) -> Grant:
        if not secrets.compare_digest(digest(secret or ""), digest(key)):
            raise Unauthenticated(
                "That is not this dashboard's key, which is new at each start. "
                "Use the link that it printed."
            )
        return Grant(Role.EDITOR)

    return identify


def only_local(subject: Subject) -> str | None:
    """Say why a process that this dashboard starts could not go on with an experiment."""
    command, settings = f"ae experiment resume {subject.experiment.nickname}", subject.task.settings
    if subject.task.scorer is None or subject.experiment.config is not None:
        return (
            "This experiment belongs to a server, so this dashboard cannot resume it. "
            f"Use the server's own pages, or run: {command} --server URL"
        )
    try:
        for spec in settings.models:
            if spec.provider in PROVIDERS:
                check_endpoint(spec, find_endpoint(spec, settings))
    except InputError as error:
        return (
            f"This dashboard cannot resume the experiment, since in its environment {error} "
            f"Where that is set, run: {command}"
        )
    return None


class LocalResumer:
    """Runs ``ae experiment resume`` in a process that outlives the dashboard."""

    def __init__(self, store: Store, location: str) -> None:
        self._store = store
        self._location = location

    async def __call__(self, _: Grant, experiment: Experiment, budget: Mapping[str, float]) -> None:
        log = home() / "logs" / f"{experiment.nickname}.log"
        command = [sys.executable, "-P", "-m", "cladist", "experiment", "resume", experiment.id]
        command += [f"--{name.replace('_', '-')}={value}" for name, value in budget.items()]
        # A database's password would show in a command line.
        environment = os.environ | {"CLADIST_STORE": self._location, "CLADIST_SERVER": "none"}
        try:
            log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with log.open("wb") as stream:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=stream,
                    stderr=stream,
                    env=environment,
                    start_new_session=True,
                )
        except OSError as error:
            raise CladistError(f"Cannot start ae experiment resume: {error}.") from error
        threading.Thread(target=process.wait, daemon=True).start()

        records = self._store.open(experiment.id)
        while True:
            ended = process.returncode is not None
            if (await records.run(records.experiment)).resumed_at != experiment.resumed_at:
                return
            if ended:
                said = log.read_text(encoding="utf-8", errors="replace").strip()
                why = _TRACEBACK.sub("", _ERROR.split(said, 1)[-1])[-_LOG_TAIL:]
                why = why or f"The process ended with {process.returncode}."
                raise CladistError(f"{why}\nIts whole output is in {log}")
            await asyncio.sleep(_POLL_S)
