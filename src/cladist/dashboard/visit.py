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
from cladist.dashboard.activity import Activity, Obstacle, activity, obstacles, worker_command
from cladist.dashboard.budgets import Limit, limits_of
from cladist.store.experiment_store import ExperimentStore
from cladist.store.store import Store


@dataclass(frozen=True)
class Visit:
    store: Store
    grant: Grant
    signed_in: bool
    path: str
    values: Mapping[str, list[str]]
    """The query, or the form of a POST."""
    params: Mapping[str, str]
    origin: str
    """The server's address, as the visitor knows it."""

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
    def obstacles(self) -> list[Obstacle]:
        experiment = self.experiment
        is_active = experiment.state is State.RUNNING or experiment.confirming
        return obstacles(self.records, experiment) if is_active else []

    @cached_property
    def status(self) -> str:
        """Its state, or ``waiting``, ``confirming``, or ``stopping`` while a run winds down."""
        experiment, state = self.experiment, self.experiment.state
        if self.obstacles:
            return "waiting"
        if experiment.confirming:
            return "confirming"
        if experiment.config is None and state is State.PAUSED and self.records.has_owner():
            return "stopping"
        return state.lower()

    @property
    def activity(self) -> Activity:
        return activity(self.records, self.experiment)

    def worker_command(self, server: str) -> str:
        return worker_command(self.experiment, self.task, server)

    @cached_property
    def limits(self) -> list[Limit]:
        return limits_of(self.experiment, self.task.settings)

    @property
    def can_only_confirm(self) -> bool:
        """Whether a resume with the stored limits would search no more, but give a verdict."""
        lacks_verdict = self.experiment.verdict == "unconfirmed"
        spent = any(limit.is_spent for limit in self.limits)
        return lacks_verdict and self.experiment.policy.remeasures and spent
