"""Is it better, what changed, and is it real? The facts that every page and report opens with."""

from collections.abc import Mapping
from dataclasses import dataclass

from cladist.core.experiment import Experiment
from cladist.core.task import Task
from cladist.problems import catalog
from cladist.problems.records import comparison
from cladist.report.curve import Curve, curve_of
from cladist.report.summary import Summary, summarise
from cladist.report.words import other_metrics, verdict_sentence
from cladist.store.experiment_store import ExperimentStore

PICTURE = "picture.svg"


@dataclass(frozen=True, slots=True)
class Answer:
    experiment: Experiment
    summary: Summary
    best: int | None
    before: Mapping[str, str]
    after: Mapping[str, str]
    curve: Curve
    picture: bytes | None
    record: str | None

    @property
    def sentence(self) -> str:
        return verdict_sentence(self.summary.to_json())

    @property
    def scores(self) -> tuple[float | None, float | None]:
        """The initial and the best score: as measured again if they were, and never a penalty."""
        gain = self.summary.gain
        if gain and self.summary.verdict == "improved":
            return gain.initial, gain.best
        initial = next((mark.score for mark in self.curve.marks if mark.number == 0), None)
        return initial, self.summary.best_score

    @property
    def other_metrics(self) -> list[tuple[str, float | None, float | None]]:
        return other_metrics(self.summary.to_json())


def answer_of(records: ExperimentStore) -> Answer:
    experiment, task = records.experiment(), records.task()
    best = records.history.best(experiment)
    summary, curve = summarise(experiment, best), curve_of(records, experiment)
    if best is None:
        return Answer(experiment, summary, None, {}, {}, curve, None, None)
    return Answer(
        experiment,
        summary,
        best.number,
        before=task.as_saved(records.history.entry(0).files),
        after=task.as_saved(best.files),
        curve=curve,
        picture=records.history.artifacts(best.number).get(PICTURE),
        record=beside_record(task, summary.objective, summary.best_score),
    )


def beside_record(task: Task, objective: str | None, score: float | None) -> str | None:
    """Compare a built-in problem's result with the best known. A copy may have been edited."""
    if task.scorer is None or task.scorer.root.parent != catalog.ROOT.resolve():
        return None
    if score is None or objective != catalog.entry(task.name).objective:
        return None
    return comparison(task.name, task.settings.params, score)
