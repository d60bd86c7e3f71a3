"""Which score is which, and why a program with a higher score is not the best one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cladist.core.evaluation import FIRST_FRESH_SEED, Purpose
from cladist.core.experiment import Entry, Experiment
from cladist.core.scoring import judge, objective_for, rank
from cladist.core.statistics import mean, same
from cladist.core.text import one_line
from cladist.report.words import counted, distinct, number
from cladist.store.experiment_store import ExperimentStore
from cladist.store.survey import Survey

_OCCASIONS = {
    Purpose.FIRST: "First",
    Purpose.REPEAT: "Repeat in the search",
    Purpose.HOLDOUT: "Held-out inputs",
    Purpose.AUDIT: "Audit",
}


@dataclass(frozen=True, slots=True)
class Reading:
    """One measurement of a program, judged."""

    purpose: Purpose
    seed: int
    score: float | None
    error: str | None

    @property
    def is_for_the_verdict(self) -> bool:
        return self.seed >= FIRST_FRESH_SEED and self.purpose is not Purpose.AUDIT

    @property
    def occasion(self) -> str:
        is_repeat = self.is_for_the_verdict and self.purpose is Purpose.REPEAT
        return "Repeat for the verdict" if is_repeat else _OCCASIONS[self.purpose]


@dataclass(frozen=True, slots=True)
class Explained:
    figure: str
    program: int
    meaning: str
    """What follows the program's number in a sentence."""


class Compared(NamedTuple):
    name: str
    before: float | None
    after: float | None


def by_instance(before: Entry | None, after: Entry) -> list[Compared]:
    """Set a program's score on each instance beside an earlier program's."""
    theirs, ours = (
        it.evaluation.instances if it and it.evaluation else {} for it in (before, after)
    )
    return [Compared(name, theirs.get(name), score) for name, score in ours.items()]


def starting_score(
    records: ExperimentStore, experiment: Experiment, best: Entry | None
) -> float | None:
    """Return the score to set beside the best one: never a penalty, or an easier stage's."""
    if experiment.given_score is not None:
        return experiment.given_score
    stage = best.evaluation.stages_left if best and best.evaluation else None
    first = Survey(records).sketches([0])
    return first[0].score if first and first[0].stages_left == stage else None


def readings(records: ExperimentStore, experiment: Experiment, program: int) -> list[Reading]:
    found = []
    for each in records.history.measurements(program):
        result, score = each.evaluation, None
        if each.purpose is not Purpose.AUDIT:
            objective = objective_for(each.purpose, result.metrics, experiment.objective)
            result = judge(result, objective)
            score = result.score if result.correct else None
        error = None if result.correct else result.error or "It failed."
        found.append(Reading(each.purpose, each.seed, score, error))
    return sorted(found, key=lambda it: it.purpose is Purpose.AUDIT)


def explained(records: ExperimentStore, experiment: Experiment, best: Entry) -> list[Explained]:
    """Say what each score is that could be taken for the best one, if there is more than one."""
    own = _score(best)
    gain = experiment.confirmation.gain if experiment.confirmation else None
    others: list[tuple[float, int, str]] = []
    if gain and experiment.verdict == "improved" and (gain.held_out or not same(gain.best, own)):
        where = "on held-out inputs" if gain.held_out else "on fresh seeds"
        meaning = (
            f"averaged this {where}, in {counted(gain.rounds, 'round')} beside the initial "
            "program. The verdict and the gain rest on it."
        )
        others.append((gain.best, best.number, meaning))
    if experiment.found_by is not None:
        return _explained_construction(records, best)
    rivals = {each.number: each for each in records.history.top(1)}
    if experiment.leader not in (None, best.number, *rivals):
        rivals[experiment.leader or 0] = records.history.entry(experiment.leader or 0)
    for rival in rivals.values():
        if why := why_not_best(records, experiment, rival, best):
            others.append((_score(rival), rival.number, f"has a higher score. {why}"))
    if not others:
        return []
    how = "the mean of its repeats" if best.noise else "as it was measured in the search"
    rows = [(own, best.number, f"is the best program, and this is its score: {how}."), *others]
    figures = distinct(*(score for score, _, _ in rows))
    return [Explained(figure, *row[1:]) for figure, row in zip(figures, rows, strict=True)]


def _explained_construction(records: ExperimentStore, best: Entry) -> list[Explained]:
    [finder], score = Survey(records).sketches([best.number]), _score(best)
    if finder.score is not None and same(finder.score, score):
        return []
    own = (
        "did not finish"
        if finder.score is None
        else f"itself scored {distinct(score, finder.score)[1]}"
    )
    meaning = f"has the best verified construction, which is the result. The program {own}."
    return [Explained(distinct(score, finder.score or 0)[0], best.number, meaning)]


def why_not_best(
    records: ExperimentStore, experiment: Experiment, entry: Entry, best: Entry | None
) -> str | None:
    """Say why a program lost although its score is higher. None if it is not."""
    result = entry.evaluation
    if not (best and best.evaluation and entry.spent and result and result.correct):
        return None
    if experiment.found_by is not None:
        is_higher = not result.stages_left and _score(entry) > _score(best)
        lost = is_higher and not same(_score(entry), _score(best))
        return "Only a verified construction counts, and it left none as good." if lost else None
    if _score(entry) <= _score(best) and (rank(result) or ()) <= (rank(best.evaluation) or ()):
        return None
    if result.stages_left > best.evaluation.stages_left:
        return "The cascade stopped it early, so its score is that of an easier stage."
    found = readings(records, experiment, entry.number)
    if failed := next((each for each in found if each.error), None):
        where = {Purpose.AUDIT: "the audit", Purpose.HOLDOUT: "on the held-out inputs"}
        when = where.get(failed.purpose, "when it was measured again")
        return f"It failed {when}: {one_line(failed.error or '', 200)}"
    if experiment.confirmation is None or (theirs := _fresh_mean(found)) is None:
        times = "only once" if len(found) < 2 else "only in the search"
        return f"It was measured {times}, and so small a lead may be luck."
    held_out = any(each.purpose is Purpose.HOLDOUT for each in found)
    said = f"{'On held-out inputs' if held_out else 'On fresh seeds'} it averaged {number(theirs)}"
    ours = _fresh_mean(readings(records, experiment, best.number))
    if ours is not None and theirs <= ours:
        return f"{said}, and #{best.number} averaged {number(ours)}."
    if best.number == 0:
        return f"{said}, which was not proved better than the initial program."
    return f"{said}, but #{best.number} is the finalist whose gain was proved."


def _fresh_mean(found: Sequence[Reading]) -> float | None:
    scores = [it.score for it in found if it.is_for_the_verdict and it.score is not None]
    return mean(scores) if scores else None


def _score(entry: Entry) -> float:
    assert entry.evaluation is not None and entry.evaluation.score is not None
    return entry.evaluation.score
