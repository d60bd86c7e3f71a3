"""The best score against what it took."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from cladist.core.experiment import Experiment, Spent
from cladist.store.experiment_store import ExperimentStore
from cladist.store.survey import Mark, Survey

Against = Literal["calls", "cost", "time", "programs"]

AXES: dict[Against, str] = {
    "calls": "Model calls",
    "cost": "Dollars",
    "time": "Time",
    "programs": "Programs",
}

_CLIFF = 200
_LONE_SPREAD = 1000
"""One score says little about the scale, so only a huge drop below it counts."""


@dataclass(frozen=True, slots=True)
class Curve:
    experiment: Experiment
    marks: Sequence[Mark]
    """Without the programs that a cascade stopped early, whose scores mean something else."""

    @property
    def steps(self) -> list[tuple[Mark, float]]:
        """The programs that took the lead, with their scores."""
        return [(mark, mark.score) for mark in self.marks if mark.led and mark.score is not None]

    @property
    def winner(self) -> Mark | None:
        """The program that the verdict stands for."""
        experiment = self.experiment
        if experiment.found_by is not None:
            finder = (mark for mark in self.marks if mark.number == experiment.found_by)
            return next((replace(it, score=experiment.found_score) for it in finder), None)
        if (verdict := experiment.confirmation) is None:
            return None
        correct = (mark for mark in self.marks if mark.score is not None)
        return next((mark for mark in correct if mark.number == (verdict.winner or 0)), None)

    @property
    def total(self) -> Spent:
        it = self.experiment
        return Spent(it.programs, it.calls, it.known_cost_usd, it.elapsed_s)


def curve_of(records: ExperimentStore, experiment: Experiment) -> Curve:
    marks = Survey(records).marks(experiment)
    furthest = min((it.stages_left for it in marks if it.score is not None), default=0)
    kept = [it for it in marks if it.score is None or it.stages_left == furthest]
    return Curve(experiment, kept)


def axes_of(curves: Sequence[Curve]) -> list[Against]:
    """Return the axes along which all of these have moved, the most telling first."""
    experiments = [curve.experiment for curve in curves]
    axes: list[Against] = ["programs", "time"]
    if all(each.cost_usd for each in experiments):
        axes = ["calls", "cost", "time", "programs"]
    elif all(each.calls for each in experiments):
        axes = ["calls", "time", "programs"]
    return axes


def amount(spent: Spent, against: Against) -> float:
    return {
        "calls": spent.calls,
        "cost": spent.cost_usd,
        "time": spent.elapsed_s,
        "programs": spent.programs,
    }[against]


def floor_and_top(curves: Sequence[Curve]) -> tuple[float, float] | None:
    """Return the scores that a chart has to cover, if there are any."""
    scores = [score for curve in curves for _, score in curve.steps]
    if not scores:
        return None
    scores += [it.winner.score for it in curves if it.winner and it.winner.score is not None]
    floor, top = floor_of(scores), max(scores)
    if floor == top and len(curves) == 1:  # with no rise, show how far the others fell short
        others = [it.score for it in curves[0].marks if it.score is not None and it.score < top]
        floor = floor_of([top, *others])
    return floor, top


def floor_of(scores: Sequence[float]) -> float:
    """Return the lowest score worth drawing.

    Some evaluators return a penalty of their own as if it were a score. It shows as a drop that
    dwarfs both the size and the spread of the scores above it.
    """
    falling = sorted(scores, reverse=True)
    for high, low in pairwise(falling):
        spread = falling[0] - high or _LONE_SPREAD
        if high - low > _CLIFF * max(spread, abs(high)):
            return high
    return falling[-1]
