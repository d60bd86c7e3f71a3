"""What came of one attempt, as the user's code sees it."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from cladist.core.attempts import Outcome, Plan
from cladist.core.errors import InputError
from cladist.core.experiment import Entry, Experiment, State, Stop
from cladist.core.settings import Settings
from cladist.core.task import Task
from cladist.core.watcher import Watcher
from cladist.engine.control import Control
from cladist.store.experiment_store import ExperimentStore
from cladist.store.store import Store

FINISHED = Stop(State.COMPLETED, "finished")


@dataclass(frozen=True, slots=True)
class TrialOutcome:
    program: str | None
    """The program's id. None if the attempt was rejected, and made no program."""
    score: float | None = None
    """None unless the program is correct."""
    metrics: dict[str, float | None] = field(default_factory=dict)
    instances: dict[str, float] = field(default_factory=dict)
    insights: dict[str, str] = field(default_factory=dict)
    """What the evaluator and the gates have said, by label."""
    gate: str | None = None
    """The gate that it failed."""
    rejected: str | None = None
    """Why it is no new program. A ``duplicate`` has the id and the result of the earlier one."""
    error: str | None = None
    description: str = ""
    files: dict[str, str] = field(default_factory=dict, repr=False)


def outcome_of(records: ExperimentStore, task: Task, entry: Entry) -> TrialOutcome:
    if why := entry.rejection:
        return TrialOutcome(
            None, rejected=why.reason, error=why.message, description=why.description
        )
    files, id = task.as_saved(entry.files), f"{records.id}-{entry.number}"
    bare = TrialOutcome(id, description=entry.description, files=files)
    if (result := entry.evaluation) is None:
        return bare
    insights: dict[str, str] = {}
    for each in result.insights:
        insights[each.label] = "\n".join(filter(None, [insights.get(each.label), each.text]))
    return replace(
        bare,
        score=result.score if result.correct else None,
        metrics=dict(result.metrics),
        instances=dict(result.instances),
        insights=insights,
        gate=result.gate and result.gate.value,
        error=result.error,
    )


class Following(Watcher):
    """Passes everything on to a display, and each new outcome to the user's callback."""

    def __init__(
        self, store: Store, control: Control, callback: Callable[[TrialOutcome], object] | None
    ) -> None:
        self.records: ExperimentStore | None = None
        self.is_resume = False
        self.on_begin: Callable[[], object] = lambda: None
        self.error: Exception | None = None
        """What the callback raised. The run has been paused for it."""
        self._store, self._control, self._callback = store, control, callback
        self._display, control.watcher = control.watcher, self

    def begin(self, experiment: Experiment, settings: Settings, workers: int) -> None:
        self._display.begin(experiment, settings, workers)
        self.records = records = self._store.open(experiment.id)
        self.task, self._known = records.task(), experiment.sequence * self.is_resume
        self.on_begin()

    def notice(self, text: str) -> None:
        self._display.notice(text)

    def activity(self, attempt: int, text: str | None) -> None:
        self._display.activity(attempt, text)

    def update(
        self, experiment: Experiment, outcomes: Sequence[tuple[Plan, Outcome]], progress: float
    ) -> None:
        self._display.update(experiment, outcomes, progress)
        if self._callback is None or self.records is None:
            return
        for _, outcome in outcomes:
            is_new = outcome.sequence > self._known
            if is_new and not self.error and (outcome.rank or outcome.error):
                self._tell(
                    outcome_of(self.records, self.task, self.records.history.entry(outcome.number))
                )

    def _tell(self, outcome: TrialOutcome) -> None:
        assert self._callback
        try:
            if inspect.iscoroutine(answer := self._callback(outcome)):
                answer.close()
                raise InputError("callback= takes a plain function, not an async one.")
            if answer:
                self._control.halt(FINISHED)
        except Exception as error:  # noqa: BLE001 (it is raised once the work in flight is stored)
            self.error = error
            self._control.interrupt()
