"""Stop, resume and hint."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from cladist.core.access import Grant
from cladist.core.errors import CladistError, InputError
from cladist.core.experiment import Experiment
from cladist.core.settings import Settings
from cladist.dashboard.visit import BUDGETS, Visit
from cladist.report.catalog import Catalog

Resume = Callable[[Grant, Experiment, Mapping[str, float]], Awaitable[None]]
"""Returns once the experiment runs again with these limits, or raises ``CladistError``."""

_PROMPT_S = 0.5


@dataclass(frozen=True, slots=True)
class Resuming:
    """A resume that was asked for here. A local one first evaluates the initial program again."""

    resumed_at: float | None
    task: asyncio.Task[str | None]

    @property
    def error(self) -> str | None:
        return self.task.result() if self.task.done() else None


class Controls:
    def __init__(self, resume: Resume) -> None:
        self._resume = resume
        self._resumes: dict[str, Resuming] = {}

    def resuming(self, experiment: Experiment) -> Resuming | None:
        """Return the resume that is under way or has failed, until the experiment runs again."""
        found = self._resumes.get(experiment.id)
        return found if found and found.resumed_at == experiment.resumed_at else None

    async def stop(self, visit: Visit) -> None:
        await visit.store.run(Catalog(visit.store).stop, visit.subject.experiment.id)

    async def hint(self, visit: Visit) -> None:
        text = visit.text("text").replace("\r\n", "\n")
        await visit.store.run(Catalog(visit.store).hint, visit.subject.experiment.id, text)

    async def resume(self, visit: Visit) -> None:
        experiment, budget = visit.subject.experiment, _budget(visit)
        if (earlier := self.resuming(experiment)) and earlier.error is None:
            return

        async def attend() -> str | None:
            try:
                await self._resume(visit.grant, experiment, budget)
            except CladistError as error:
                return str(error)
            except BaseException:
                del self._resumes[experiment.id]
                raise
            return None

        task = asyncio.create_task(attend())
        self._resumes[experiment.id] = Resuming(experiment.resumed_at, task)
        await asyncio.wait([task], timeout=_PROMPT_S)


def _budget(visit: Visit) -> dict[str, float]:
    try:
        given = {name: float(visit.text(name)) for name in BUDGETS if visit.text(name)}
    except ValueError:
        raise InputError("A limit must be a number.") from None
    limits = {name: int(it) if it.is_integer() else it for name, it in given.items()}
    return Settings().updated({"budget": limits}, "the form").budget.model_dump(exclude_none=True)
