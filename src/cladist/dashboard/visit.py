"""One request of a known visitor, and the experiment that it is about."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode

from cladist.core.access import Grant, Role, project_of
from cladist.core.errors import NotFound
from cladist.core.experiment import Experiment, State
from cladist.core.task import Task
from cladist.store.experiment_store import ExperimentStore
from cladist.store.store import Store

BUDGETS = {
    "max_programs": "Programs in all",
    "max_calls": "Model calls in all",
    "max_cost": "Dollars in all",
    "max_duration": "Seconds in all",
    "target": "Target score",
}


@dataclass(frozen=True)
class Visit:
    store: Store
    grant: Grant
    signed_in: bool
    path: str
    values: Mapping[str, list[str]]
    """The query, or the form of a POST."""
    params: Mapping[str, str]

    def text(self, name: str) -> str:
        return self.values.get(name, [""])[-1].strip()

    def whole_number(self, name: str) -> int | None:
        text = self.params.get(name) or self.text(name)
        return int(text) if re.fullmatch("[0-9]{1,9}", text) else None

    def link(self, **changes: object) -> str:
        """Return this page's address, with some of its query changed. None removes a key."""
        query = {key: it for key, it in {**self.values, **changes}.items() if it is not None}
        return f"{self.path}?{urlencode(query, doseq=True)}".removesuffix("?")

    def sees(self, experiment: Experiment) -> bool:
        return self.grant.covers(project_of(experiment.session))

    def open(self, reference: str) -> "Subject":
        """Open an experiment. One in another project is not found."""
        records = self.store.find(reference)
        experiment = records.experiment()
        if not self.sees(experiment):
            raise NotFound(f"There is no experiment {reference}. See: ae experiment list")
        return Subject(records, experiment)

    @cached_property
    def subject(self) -> "Subject":
        return self.open(self.params["experiment"])

    @property
    def may_edit(self) -> bool:
        return self.grant.has(Role.EDITOR)


@dataclass(frozen=True)
class Subject:
    records: ExperimentStore
    experiment: Experiment

    @property
    def url(self) -> str:
        return f"/experiments/{self.experiment.nickname}"

    @cached_property
    def task(self) -> Task:
        return self.records.task()

    @cached_property
    def status(self) -> str:
        """Its state, or ``stopping`` while a local run winds down."""
        state = self.experiment.state
        if self.experiment.config is not None or state is State.CREATED:
            return state.lower()
        return "stopping" if state is State.PAUSED and self.records.has_owner() else state.lower()

    @property
    def larger_budget(self) -> tuple[str, float] | None:
        """The limit that ended it, with a value that would let it go on."""
        name = self.experiment.stop_reason
        if name is None or name not in BUDGETS:
            return None
        limit = getattr(self.task.settings.budget, name) or 0
        if name == "target":
            reached = max(limit, self.experiment.leader_score or limit)
            return name, reached + (abs(reached) / 10 or 1)
        return name, 2 * limit or 1
