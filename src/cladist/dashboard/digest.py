"""What the views need of a whole history, kept in memory so that no request reads all of it."""

from bisect import insort
from collections import Counter, defaultdict

from cladist.core.attempts import INITIAL
from cladist.core.experiment import Phase
from cladist.core.settings.search import SearchSettings
from cladist.dashboard.table import Table
from cladist.report.tallies import Cause, Tallies, is_idle
from cladist.search.model_free import ModelFree
from cladist.store.experiment_store import ExperimentStore
from cladist.store.survey import Sketch

_CHILDREN_KEPT = 16


class Digest(Tallies):
    def __init__(
        self, records: ExperimentStore, settings: SearchSettings, revisions: int = 0
    ) -> None:
        super().__init__(records)
        self.settings = settings
        self.revisions = revisions
        self.table = Table()
        # The strategies' populations differ in whom they breed from, and not in their cells.
        self.population = ModelFree(settings).population
        self.offspring: Counter[int] = Counter()
        self.children: defaultdict[int, list[tuple[float, int]]] = defaultdict(list)
        """Each program's best children, as their negated score and their number."""

    def _add(self, sketch: Sketch, cause: Cause | None) -> None:
        super()._add(sketch, cause)
        plan = sketch.plan
        if not is_idle(sketch):
            self.table.add(sketch, cause.id if cause else None)
        if sketch.phase is Phase.COMPLETED and plan.parent is not None:
            self.offspring[plan.parent] += 1
            best = self.children[plan.parent]
            insort(best, (float("inf") if sketch.score is None else -sketch.score, sketch.number))
            del best[_CHILDREN_KEPT:]
        bred = plan.proposer == INITIAL or (plan.parent or 0) in self.population.members
        if bred and sketch.phase is not Phase.ADVISED:
            self.population.observe(plan, sketch.outcome)
