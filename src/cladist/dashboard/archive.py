"""The islands' cells and the Pareto front, ready to draw."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cladist.core.text import one_line
from cladist.dashboard import plots
from cladist.dashboard.digest import Digest
from cladist.dashboard.table import Numbers, Table
from cladist.report.curve import floor_of
from cladist.report.words import number
from cladist.search.cells import Cell, Point
from cladist.search.members import Member

SIZE = "size"

_STRUCTURE = ("size", "loops", "branches")
_SHADES = 5
_SAMPLE = 300
_MOST_ON_FRONT = 40


@dataclass(frozen=True, slots=True)
class Elite:
    number: int
    score: float
    shade: int
    stopped_early: bool


@dataclass(frozen=True, slots=True)
class DrawnIsland:
    """Its first feature runs across, and the others down."""

    attempts: int
    elites: Sequence[Elite]
    columns: Sequence[str]
    rows: Sequence[tuple[list[str], list[Elite | None]]]


@dataclass(frozen=True, slots=True)
class DrawnFront:
    plot: plots.Plot
    members: Sequence[tuple[int, float, float]]
    count: int


def features(digest: Digest) -> Sequence[str]:
    return digest.settings.features or _STRUCTURE


def islands(digest: Digest) -> list[DrawnIsland]:
    """Shades follow rank, not score, so that one bad elite does not make the rest look alike."""
    grids = [
        (each.attempts, {cell: it for cell, it in each.grid.cells.items() if it[0].rank.correct})
        for each in digest.population.islands
    ]
    ranks = sorted({member.rank for _, cells in grids for member, _ in cells.values()})
    shades = {rank: -(-_SHADES * at // len(ranks)) for at, rank in enumerate(ranks, start=1)}
    return [
        _island(
            attempts,
            cells,
            {
                cell: Elite(
                    it.number, it.rank.score, shades[it.rank], it.rank.stage < ranks[-1].stage
                )
                for cell, (it, _) in cells.items()
            },
        )
        for attempts, cells in grids
    ]


def _island(
    attempts: int, cells: dict[Cell, tuple[Member, Point]], elites: dict[Cell, Elite]
) -> DrawnIsland:
    held: defaultdict[tuple[int, int | None], list[float]] = defaultdict(list)
    for cell, (_, point) in cells.items():
        for key, value in zip(enumerate(cell), point, strict=True):
            held[key] += [] if value is None else [math.sinh(value)]

    def order(bins: Cell) -> list[float]:
        return [math.inf if each is None else each for each in bins]

    across = sorted({cell[:1] for cell in cells}, key=order)
    rows = [
        ([_span(held[key]) for key in enumerate(rest, 1)], [elites.get(it + rest) for it in across])
        for rest in sorted({cell[1:] for cell in cells}, key=order)
    ]
    return DrawnIsland(
        attempts, list(elites.values()), [_span(held[0, it[0]]) for it in across], rows
    )


def _span(values: Sequence[float]) -> str:
    ends = (min(values), max(values)) if values else ()
    return "\N{EN DASH}".join(dict.fromkeys(f"{end:.4g}" for end in ends)) or "none"


def measures(table: Table, objective: str | None) -> dict[str, str]:
    """Return the titles of the columns that can be traded against each other, by name."""
    metrics = sorted(table.metrics, key=lambda name: name != objective)
    return {f"metric:{name}": name for name in metrics} | {SIZE: "code size"}


def front(
    table: Table, titles: dict[str, str], across: str, up: str, url: str
) -> DrawnFront | None:
    """Return the programs that no other beats on both measures. Shorter code counts as better."""
    xs, ys = table.column(across), table.column(up)
    numbers = np.flatnonzero(np.isfinite(xs) & np.isfinite(ys))
    if not len(numbers):
        return None
    sample = numbers[:: -(-len(numbers) // _SAMPLE)]
    signed = [-it if name == SIZE else it for name, it in ((across, xs), (up, ys))]
    best = unbeaten(signed[0], signed[1], numbers, sample)
    shown = best[np.unique(np.linspace(0, len(best) - 1, _MOST_ON_FRONT).round().astype(int))]
    x_range, y_range = (_usual(it[shown].tolist(), it[sample].tolist()) for it in (xs, ys))

    def points(some: Numbers) -> list[plots.PlotPoint]:
        return [
            plots.PlotPoint(
                plots.bounded(x), plots.bounded(y), it, f"#{it}: {number(y)} at {number(x)}"
            )
            for it, x, y in zip(some.tolist(), xs[some], ys[some], strict=True)
        ]

    plot = plots.Plot(
        one_line(titles[across], 48),
        one_line(titles[up], 48),
        x_range,
        y_range,
        [plots.PlotLine("Unbeaten on both: higher metrics, shorter code", url, points(shown))],
        points(np.setdiff1d(sample, shown)),
        is_sampled=len(sample) < len(numbers),
        steps_first=across != SIZE,
    )
    return DrawnFront(plot, [(int(it), float(xs[it]), float(ys[it])) for it in shown], len(best))


def unbeaten(
    xs: NDArray[np.float64], ys: NDArray[np.float64], numbers: Numbers, sample: Numbers
) -> Numbers:
    """Return the exact front, by rising x. The sample's own front rules out most, unsorted."""

    def sweep(some: Numbers) -> Numbers:
        falling: Numbers = some[np.lexsort((-ys[some], -xs[some]))]
        heights = np.maximum.accumulate(ys[falling])
        return falling.compress(np.append(True, heights[1:] > heights[:-1]))[::-1]

    rough = sweep(sample)
    bar = np.append(ys[rough], -np.inf)[np.searchsorted(xs[rough], xs[numbers])]
    return sweep(np.union1d(rough, numbers[ys[numbers] > bar]))


def _usual(kept: list[float], others: list[float]) -> tuple[float, float]:
    """Return the range for an axis to cover: no penalty, and not the farthest of the others."""
    tail = len(others) // 10
    values = kept + sorted(others)[tail : len(others) - tail]
    return plots.bounded(floor_of(values)), plots.bounded(max(values))
