"""Stop, resume, and hints. Each control returns the words that acknowledge it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from hashlib import sha256

from cladist.core.access import Grant
from cladist.core.errors import CladistError, WrongState
from cladist.core.experiment import Experiment
from cladist.dashboard.budgets import LABELS, checked
from cladist.dashboard.visit import Subject, Visit
from cladist.report.catalog import Catalog

Resume = Callable[[Grant, Experiment, Mapping[str, float]], Awaitable[None]]
"""Returns once the experiment runs again with these limits, or raises ``CladistError``."""
CannotResume = Callable[[Subject], str | None]
"""Says why this dashboard cannot resume an experiment, and who can."""

_PROMPT_S = 0.5


@dataclass(frozen=True, slots=True)
class Resuming:
    """A resume that was asked for here. A local one first evaluates the initial program again."""

    resumed_at: float | None
    budget: Mapping[str, float]
    task: asyncio.Task[str | None]

    @property
    def error(self) -> str | None:
        return self.task.result() if self.task.done() else None


def hint_id(hint: str) -> str:
    """A form names a hint by this, since browsers change line ends and pages spell text out."""
    return sha256(hint.encode(errors="replace")).hexdigest()[:16]


def only_served(subject: Subject) -> str | None:
    """A server resumes what was created through it."""
    if subject.experiment.config is not None:
        return None
    return (
        "This experiment belongs to ae run, so the server cannot resume it. Where it was started, "
        f"run: ae experiment resume {subject.experiment.nickname}"
    )


class Controls:
    def __init__(self, resume: Resume, cannot_resume: CannotResume) -> None:
        self.cannot_resume = cannot_resume
        self._resume = resume
        self._resumes: dict[str, Resuming] = {}

    def resuming(self, experiment: Experiment) -> Resuming | None:
        """Return the resume that is under way or has failed, until the experiment runs again."""
        found = self._resumes.get(experiment.id)
        return found if found and found.resumed_at == experiment.resumed_at else None

    async def stop(self, visit: Visit) -> str:
        await visit.store.run(Catalog(visit.store).stop, visit.subject.experiment.id)
        return "Stopped. The work in flight is finished and kept."

    async def hint(self, visit: Visit) -> str:
        experiment, text = visit.subject.experiment, visit.text("text").replace("\r\n", "\n")
        await visit.store.run(Catalog(visit.store).hint, experiment.id, text)
        if text in experiment.hints:
            return "That hint is stored already."
        return "The hint is stored. The overview lists it, and can withdraw it."

    async def withdraw(self, visit: Visit) -> str:
        experiment = visit.subject.experiment
        for hint in experiment.hints:
            if hint_id(hint) == visit.text("hint"):
                await visit.store.run(Catalog(visit.store).withdraw_hint, experiment.id, hint)
        return "The hint is withdrawn. No later prompt carries it."

    async def resume(self, visit: Visit) -> str:
        subject = visit.subject
        experiment, budget = subject.experiment, await visit.store.run(self._budget, visit)
        if (earlier := self.resuming(experiment)) and earlier.error is None:
            return "It is being resumed already."

        async def attend() -> str | None:
            try:
                await self._resume(visit.grant, experiment, budget)
            except CladistError as error:
                return str(error)
            except BaseException:
                del self._resumes[experiment.id]
                raise
            return None

        resuming = Resuming(experiment.resumed_at, budget, asyncio.create_task(attend()))
        self._resumes[experiment.id] = resuming
        await asyncio.wait([resuming.task], timeout=_PROMPT_S)
        if resuming.error:
            del self._resumes[experiment.id]
            raise WrongState(resuming.error)
        if visit.text("confirm"):
            return "Resuming, to measure the best program again."
        ends = [
            it.spelled(value) if it.name != "target" else f"a score of {it.spelled(value)}"
            for it in subject.limits
            if (value := budget.get(it.name, it.value)) is not None
        ]
        return f"Resuming, up to {' or '.join(ends)}." if ends else "Resuming."

    def _budget(self, visit: Visit) -> dict[str, float]:
        subject = visit.subject
        if why := self.cannot_resume(subject):
            raise WrongState(why)
        if subject.status in ("running", "waiting", "stopping"):
            raise WrongState(f"{subject.experiment.nickname} is still running.")
        if visit.text("confirm") and subject.can_only_confirm:
            return {}
        typed = {name: visit.text(name) for name in LABELS if visit.text(name)}
        return checked(subject.limits, typed)
