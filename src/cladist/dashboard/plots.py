"""What the browser draws with uPlot: plain JSON, which ``static/plots.js`` reads."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple

from cladist.core.text import one_line
from cladist.report.curve import AXES, Against, Curve, amount, floor_and_top
from cladist.store.survey import Mark

_HUGE = 1e307


class PlotPoint(NamedTuple):
    x: float
    y: float
    program: int
    label: str


@dataclass(frozen=True, slots=True)
class PlotLine:
    name: str
    url: str
    """Its experiment's address."""
    points: Sequence[PlotPoint]
    end: float | None = None
    """How far a step goes on to the right. A Pareto front has no such end."""


@dataclass(frozen=True, slots=True)
class Plot:
    x_title: str
    y_title: str
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    lines: Sequence[PlotLine]
    others: Sequence[PlotPoint] = ()
    failures: Sequence[PlotPoint] = ()
    x_kind: Against | Literal["plain"] = "plain"
    gap_top: int | None = None
    """On the scale of the last digits, y is -log10 of the gap to the best, and this is no gap."""
    is_sampled: bool = False
    winners: Sequence[PlotPoint] = ()
    """The programs that the verdicts stand for, which need not be the last leaders."""
    steps_first: bool = False
    """A line goes to its next height before it goes right."""

    @property
    def is_clipped(self) -> bool:
        return any(point.y < self.y_range[0] for line in self.lines for point in line.points)

    def to_json(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))


def bounded(value: float) -> float:
    """Keep a value where the distance between two cannot overflow."""
    return min(max(float(value), -_HUGE), _HUGE)


def curve_plot(curves: Sequence[Curve], against: Against, *, digits: bool = False) -> Plot | None:
    """Plot the best score so far. One curve alone also shows the programs that did not lead."""
    if (ends := floor_and_top(curves)) is None:
        return None
    low, best = map(bounded, ends)
    objectives = {curve.experiment.objective for curve in curves}
    title = one_line((objectives.pop() if len(objectives) == 1 else None) or "score", 48)
    place: Callable[[float], float] = bounded
    top = None
    gaps = [gap for it in curves for _, score in it.steps if (gap := best - bounded(score)) > 0]
    if digits and gaps:
        top = math.ceil(-math.log10(min(gaps))) + 1
        title, place = f"How far {title} is below {best:.15g}", _by_gap(best, top)

    def point(mark: Mark) -> PlotPoint:
        x, about = amount(mark.spent, against), one_line(mark.description, 160 if mark.led else 60)
        if mark.score is None:
            return PlotPoint(x, 0, mark.number, f"#{mark.number} failed. {about}")
        return PlotPoint(
            x, place(mark.score), mark.number, f"#{mark.number}: {mark.score:.15g}. {about}"
        )

    lines = [
        PlotLine(
            curve.experiment.nickname,
            f"/experiments/{curve.experiment.nickname}",
            [point(mark) for mark, _ in curve.steps],
            amount(curve.total, against),
        )
        for curve in curves
    ]
    marks, first = curves[0].marks if len(curves) == 1 else (), curves[0].experiment
    rest = [it for it in marks if it.score is not None and not it.led]
    return Plot(
        AXES[against],
        title,
        (0, max(line.end or 0 for line in lines) or 1),
        (place(low), place(best)),
        lines,
        [point(it) for it in rest if top is None or (it.score or 0) <= best],
        [point(it) for it in marks if it.score is None],
        against,
        top,
        is_sampled=len(marks) < first.programs + first.trials,
        winners=[point(mark) for curve in curves if (mark := curve.winner)],
    )


def _by_gap(best: float, top: int) -> Callable[[float], float]:
    def place(score: float) -> float:
        gap = best - bounded(score)
        return min(-math.log10(gap), top) if gap > 0 else top

    return place
