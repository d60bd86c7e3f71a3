"""Is it better, what changed, and is it real? The facts that every page and report opens with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import dedent

from cladist.core.constructions import PICTURE, label_of
from cladist.core.experiment import Entry, Experiment
from cladist.core.settings.repository import SPEED
from cladist.core.task import Task
from cladist.problems import catalog
from cladist.problems.records import among, comparison
from cladist.report.constructions import Row, table_of
from cladist.report.curve import Curve, curve_of
from cladist.report.scores import Compared, Explained, by_instance, explained, starting_score
from cladist.report.summary import Summary, summarise
from cladist.report.words import (
    GainSize,
    gain_size,
    other_metrics,
    task_parameters,
    verdict_sentence,
)
from cladist.store.experiment_store import ExperimentStore

_WORKLOAD = f"{SPEED}."
_PROFILED = "Chosen from a profile"


@dataclass(frozen=True, slots=True)
class Answer:
    experiment: Experiment
    summary: Summary
    curve: Curve
    params: str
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
    sweep: Sequence[Row] = ()
    own_size: str = ""
    """The size of a sweep at which programs are scored, and which the curve shows."""
    profiles: Mapping[str, str] = field(default_factory=dict)
    """Where a repository's benchmark spends its time, by the program's title."""
    is_repository: bool = False

    @property
    def sentence(self) -> str:
        sentence = verdict_sentence(self.summary.to_json())
        is_of_one_size = self.own_size and self.summary.gain
        return f"{sentence} These figures are for {self.own_size}." if is_of_one_size else sentence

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
    def sizes_improved(self) -> int:
        return sum(bool(row.standing and not row.standing.given) for row in self.sweep)

    @property
    def other_metrics(self) -> list[tuple[str, float | None, float | None]]:
        found = other_metrics(self.summary.to_json())
        return [each for each in found if not each[0].startswith(_WORKLOAD)]

    @property
    def workloads(self) -> list[tuple[str, float, float]]:
        """The seconds that each workload of a suite takes, before and after."""
        return [
            (name.removeprefix(_WORKLOAD), 1 / before, 1 / after)
            for name, before, after in other_metrics(self.summary.to_json(), most=None)
            if name.startswith(_WORKLOAD) and before and after
        ]

    @property
    def parts(self) -> list[tuple[str, GainSize | None]]:
        """A repository's independent changes, each with the gain of all up to it."""
        initial, objective = self.scores[0], self.summary.objective
        return [
            (
                it["title"],
                gain_size(initial, it["score"], objective) if initial and it["score"] else None,
            )
            for it in self.summary.parts
        ]


def answer_of(records: ExperimentStore) -> Answer:
    experiment, task = records.experiment(), records.task()
    best = records.history.best(experiment)
    summary, curve = summarise(experiment, best), curve_of(records, experiment)
    if best is None or best.evaluation is None:
        return Answer(experiment, summary, curve, task_parameters(task))
    first = records.history.entry(0)
    before, after = task.as_saved_pair(first.files, best.files)
    return Answer(
        experiment,
        summary,
        curve,
        task_parameters(task),
        best.number,
        initial_score=starting_score(records, experiment, best),
        before=before,
        after=after,
        picture=records.history.artifacts(best.number).get(PICTURE),
        record=beside_record(task, summary.objective, summary.best_score),
        explained=explained(records, experiment, best),
        instances=by_instance(first, best),
        sweep=table_of(records) if task.sizes else (),
        own_size=label_of({it: task.settings.params[it] for size in task.sizes[:1] for it in size}),
        profiles=_profiles(task, first, best),
        is_repository=bool(task.settings.repository.benchmark),
    )


def _profiles(task: Task, first: Entry, best: Entry) -> dict[str, str]:
    if not task.settings.repository.benchmark:
        return {}
    chosen = [it.partition("\n")[2] for it in task.notices if it.startswith(_PROFILED)]
    found = {"The initial program": dedent(chosen[0])} if chosen else {}
    for entry in (first, best):
        title = "The best program" if entry.number else "The initial program"
        insights = entry.evaluation.insights if entry.evaluation else ()
        if text := next((it.text for it in insights if it.label == "profile"), None):
            found[title] = text
    return found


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
