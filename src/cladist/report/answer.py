"""Is it better, what changed, and is it real? The facts that every page and report opens with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cladist.core.experiment import Experiment
from cladist.core.task import Task
from cladist.problems import catalog
from cladist.problems.records import among, comparison
from cladist.report.curve import Curve, curve_of
from cladist.report.scores import Compared, Explained, by_instance, explained
from cladist.report.summary import Summary, summarise
from cladist.report.words import GainSize, gain_size, other_metrics, verdict_sentence
from cladist.store.experiment_store import ExperimentStore

PICTURE = "picture.svg"
CONSTRUCTION = "construction.json"


@dataclass(frozen=True, slots=True)
class Answer:
    experiment: Experiment
    summary: Summary
    curve: Curve
    params: Mapping[str, object]
    best: int | None = None
    initial_score: float | None = None
    """None if the initial program failed, or stopped at an earlier stage than the best."""
    before: Mapping[str, str] = field(default_factory=dict)
    after: Mapping[str, str] = field(default_factory=dict)
    picture: bytes | None = None
    record: str | None = None
    explained: Sequence[Explained] = ()
    instances: Sequence[Compared] = ()
    """The score on each instance, of the initial program and of the best."""

    @property
    def sentence(self) -> str:
        return verdict_sentence(self.summary.to_json())

    @property
    def scores(self) -> tuple[float | None, float | None]:
        """The initial and the best score: as measured again if they were, and never a penalty."""
        gain = self.summary.gain
        if gain and self.summary.verdict == "improved":
            return gain.initial, gain.best
        return self.initial_score, self.summary.best_score

    @property
    def size(self) -> GainSize | None:
        initial, best = self.scores
        if initial is None or best is None:
            return None
        return gain_size(initial, best, self.summary.objective)

    @property
    def other_metrics(self) -> list[tuple[str, float | None, float | None]]:
        return other_metrics(self.summary.to_json())


def answer_of(records: ExperimentStore) -> Answer:
    experiment, task = records.experiment(), records.task()
    best = records.history.best(experiment)
    summary, curve = summarise(experiment, best), curve_of(records, experiment)
    if best is None or best.evaluation is None:
        return Answer(experiment, summary, curve, task.settings.params)
    first = records.history.entry(0)
    start, (before, after) = first.evaluation, task.as_saved_pair(first.files, best.files)
    is_comparable = start and start.correct and start.stages_left == best.evaluation.stages_left
    return Answer(
        experiment,
        summary,
        curve,
        task.settings.params,
        best.number,
        initial_score=start.score if start and is_comparable else None,
        before=before,
        after=after,
        picture=records.history.artifacts(best.number).get(PICTURE),
        record=beside_record(task, summary.objective, summary.best_score),
        explained=explained(records, experiment, best),
        instances=by_instance(first, best),
    )


def beside_record(task: Task, objective: str | None, score: float | None) -> str | None:
    """Compare a built-in problem's result with the best known. A copy may have been edited."""
    if task.constructs:
        record = among(task.records, task.settings.params)
        return record.beside(record.value_of(score)) if record and score is not None else None
    if task.scorer is None or task.scorer.root.parent != catalog.ROOT.resolve():
        return None
    if score is None or objective != catalog.entry(task.name).objective:
        return None
    return comparison(task.name, task.settings.params, score)
