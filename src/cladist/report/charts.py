"""The curve as geometry, for files with no script. Positions are percentages of the chart."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from cladist.core.text import one_line
from cladist.report.curve import AXES, Against, Curve, amount, floor_and_top
from cladist.report.words import number

COLOURS = ("#0b8a72", "#d9730d", "#5b6ee1", "#cf4a8c", "#8a8f1a", "#1f9bd1", "#9a5fd0", "#7d8590")

_TIME_UNITS = ((3600, "h"), (60, "m"), (1, "s"))
_HUGE = 1e300


@dataclass(frozen=True, slots=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    @property
    def label_width(self) -> int:
        return max((len(label) for _, label in self.ticks), default=0)

    def place(self, value: float) -> float:
        """Return how far along the axis a value lies, in percent. One beyond it is at its end."""
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 2)


@dataclass(frozen=True, slots=True)
class Dot:
    x: float
    y: float
    number: int
    label: str = ""


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    colour: str
    corners: Sequence[tuple[float, float]]
    dots: Sequence[Dot]

    @property
    def segments(self) -> list[tuple[tuple[float, float], tuple[float, float]]]:
        return [(start, end) for start, end in pairwise(self.corners) if start != end]


@dataclass(frozen=True, slots=True)
class Chart:
    x: Axis
    y: Axis
    series: Sequence[Series]
    others: Sequence[Dot] = ()
    failures: Sequence[float] = ()
    sampled: bool = False
    clipped: bool = False
    """A program on a line lies below the scale."""


def axis(title: str, values: Sequence[float]) -> Axis:
    """Return an axis that holds these values, with a little room at either end."""
    low, high = (min(max(end, -_HUGE), _HUGE) for end in (min(values), max(values)))
    room = 0.06 * (high - low) if high - low > 1e-13 * abs(high) + 1 / _HUGE else 0
    room = room or max(0.05 * abs(high), 1 / _HUGE if high else 1)
    low, high = low - room, high + room
    step = _round_step((high - low) / 6)
    digits = max(6, 2 + math.ceil(math.log10(max(abs(low), abs(high)) / step)))
    return Axis(title, low, high, _ticks(low, high, step, lambda value: f"{value:,.{digits}g}"))


def curve_chart(curves: Sequence[Curve], against: Against) -> Chart | None:
    """Draw the best score so far. One curve alone also shows the programs that did not lead."""
    if (spread := floor_and_top(curves)) is None:
        return None
    marks = curves[0].marks if len(curves) == 1 else ()
    rest = [(mark, mark.score) for mark in marks if mark.score is not None and not mark.led]
    objectives = {curve.experiment.objective for curve in curves}
    x = _spending_axis(against, max(amount(curve.total, against) for curve in curves))
    y = axis((objectives.pop() if len(objectives) == 1 else None) or "score", spread)
    return Chart(
        x,
        y,
        [_series(*pair, against, x, y) for pair in zip(curves, COLOURS, strict=False)],
        others=[
            Dot(x.place(amount(mark.spent, against)), y.place(score), mark.number)
            for mark, score in rest
            if y.low <= score <= y.high
        ],
        failures=[x.place(amount(mark.spent, against)) for mark in marks if mark.score is None],
        sampled=len(marks) < curves[0].experiment.programs + curves[0].experiment.trials,
        clipped=any(score < y.low for curve in curves for _, score in curve.steps),
    )


def _series(curve: Curve, colour: str, against: Against, x: Axis, y: Axis) -> Series:
    dots = [
        Dot(
            x.place(amount(mark.spent, against)),
            y.place(score),
            mark.number,
            f"#{mark.number}: {number(score)}. {one_line(mark.description, 160)}",
        )
        for mark, score in curve.steps
    ]
    ends = [*(dot.x for dot in dots[1:]), x.place(amount(curve.total, against))]
    corners = [(at, dot.y) for dot, end in zip(dots, ends, strict=False) for at in (dot.x, end)]
    return Series(curve.experiment.nickname, colour, corners, dots)


def _spending_axis(against: Against, total: float) -> Axis:
    total, unit, spelling = total or 1, 1, "{:,.0f}"
    if against == "time":
        unit, letter = next((each for each in _TIME_UNITS if total > 3 * each[0]), (1, "s"))
        spelling = "{:,g}" + letter
    step = unit * _round_step(total / unit / 6)
    if against == "cost":
        spelling = "${:,.2f}" if 0.01 <= step < 1 else "${:,g}"
    elif against != "time":
        step = max(step, 1)
    ticks = _ticks(0, total, step, lambda value: spelling.format(value / unit))
    return Axis(AXES[against], 0, total, ticks)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)


def _ticks(
    low: float, high: float, step: float, spell: Callable[[float], str]
) -> list[tuple[float, str]]:
    counts = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [(count * step, spell(count * step)) for count in counts]
