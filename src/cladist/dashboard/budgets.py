"""An experiment's limits beside what it has used of them, and which new ones let it go on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from cladist.core.errors import InputError
from cladist.core.experiment import Experiment
from cladist.core.policy import FULL
from cladist.core.settings import Settings
from cladist.report.words import counted, dollars, number

LABELS = {
    "max_programs": "Programs",
    "max_calls": "Model calls",
    "max_cost": "Dollars",
    "max_duration": "Seconds",
    "target": "Target score",
}


@dataclass(frozen=True, slots=True)
class Limit:
    name: str
    value: float | None
    used: float | None
    """For the target, the leader's score. None where a resume starts the count afresh."""
    ended_the_run: bool

    @property
    def label(self) -> str:
        return LABELS[self.name]

    @property
    def is_spent(self) -> bool:
        return self.refusal(self.value) is not None

    @property
    def offer(self) -> float | None:
        """The limit as it is, or one that leaves room if it is spent."""
        if self.value is None or not self.is_spent:
            return self.value
        reached = max(self.value, self.value if self.used is None else self.used)
        if self.name == "target":
            return float(f"{reached + (abs(reached) / 10 or 1):.4g}")
        if self.name == "max_cost":
            return float(f"{2 * reached:.3g}") or 1
        return math.ceil(2 * reached) or 1

    def spelled(self, amount: float) -> str:
        if self.name == "target":
            return number(amount)
        if self.name == "max_cost":
            return dollars(amount)
        nouns = {"max_programs": "program", "max_calls": "call", "max_duration": "second"}
        return counted(math.floor(amount), nouns[self.name])

    def refusal(self, value: float | None) -> str | None:
        """Say why the run would end again at once under this limit."""
        if value is None or self.used is None:
            return None
        if value <= self.used:
            verb = "reached" if self.name == "target" else "used"
            return f"{self.label}: it has already {verb} {self.spelled(self.used)}. Give more."
        if self.ended_the_run and self.value is not None and value <= self.value:
            return f"{self.label}: the limit of {self.spelled(self.value)} ended it. Give more."
        return None


def limits_of(experiment: Experiment, settings: Settings) -> list[Limit]:
    """Return every limit that this experiment can have, set or not."""
    used: dict[str, float | None] = {**experiment.used, "target": experiment.leader_score}
    if not experiment.policy.counts_whole_life:
        used["max_duration"] = None
    names = list(LABELS) if experiment.policy is FULL else ["max_programs", "max_duration"]
    return [
        Limit(name, getattr(settings.budget, name), used[name], name == experiment.stop_reason)
        for name in names
        if settings.models or name not in ("max_calls", "max_cost")
    ]


def checked(limits: list[Limit], typed: Mapping[str, str]) -> dict[str, float]:
    """Return the limits that were typed, or refuse them if any limit would stay spent."""
    given = {}
    for name, text in typed.items():
        try:
            value = float(text)
        except ValueError:
            raise InputError(f"{LABELS[name]}: a limit must be a number.") from None
        given[name] = int(value) if value.is_integer() else value
    refusals = [it.refusal(given.get(it.name, it.value)) for it in limits]
    if any(refusals):
        raise InputError("\n".join(filter(None, refusals)))
    return Settings().updated({"budget": given}, "the form").budget.model_dump(exclude_none=True)
