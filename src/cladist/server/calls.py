"""What a handler works with."""

from dataclasses import dataclass, field

from cladist.core.access import Grant, project_of
from cladist.core.errors import NotFound, WrongState
from cladist.core.experiment import Experiment
from cladist.server.offer import Offer
from cladist.store.experiment_store import ExperimentStore
from cladist.store.store import Store


@dataclass(frozen=True, slots=True)
class ApiCall:
    """One request of a known caller. Handlers run in a thread, so they may block on the store."""

    grant: Grant
    store: Store
    offer: Offer
    lease_s: float
    opened: set[str] = field(default_factory=set)
    """The experiments that it has opened. After a write, their engines are woken."""

    def experiment(self, name: str) -> tuple[ExperimentStore, Experiment]:
        """Open the experiment in a full name. Its id counts, under any session of its engine."""
        parts = name.split("/")
        records, engine = self.store.open(parts[11]), "/".join(parts[:8])
        try:
            experiment = records.experiment()
        except NotFound:
            experiment = None
        if experiment is None or not experiment.session.startswith(f"{engine}/"):
            raise NotFound(f"There is no experiment {'/'.join(parts[:12])}.")
        self.opened.add(records.id)
        return records, experiment

    def served(self, name: str) -> tuple[ExperimentStore, Experiment]:
        """Open an experiment to change it, which takes one that was created through the API."""
        records, experiment = self.experiment(name)
        if experiment.config is None:
            raise WrongState(f"{experiment.nickname} belongs to ae run. The API can only read it.")
        return records, experiment

    def sees(self, experiment: Experiment) -> bool:
        return self.grant.covers(project_of(experiment.session))

    def find(self, reference: str) -> ExperimentStore:
        """Open an experiment by nickname, id or name. One in another project is not found."""
        if len(reference) > 2048 or not reference.isprintable():
            raise NotFound("No experiment has such a name.")
        records = self.store.find(reference)
        if not self.sees(records.experiment()):
            raise NotFound(f"There is no experiment {reference}. See: ae experiment list")
        self.opened.add(records.id)
        return records

    def find_served(self, reference: str) -> ExperimentStore:
        """Open an experiment by nickname, id or name, to change it."""
        return self.served(self.find(reference).experiment().name)[0]
