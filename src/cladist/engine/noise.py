"""Statistics of repeated measurements."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, stdev

from cladist.core.evaluation import Evaluation

# Student's t for a two-sided 99% interval, by the number of pairs from 2 to 16.
_T_99 = (
    *(63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355),
    *(3.250, 3.169, 3.106, 3.055, 3.012, 2.977, 2.947),
)
MAX_PAIRS = len(_T_99) + 1


def same(*scores: float) -> bool:
    """Tell whether scores differ by no more than rounding."""
    return math.isclose(min(scores), max(scores), rel_tol=1e-12)


def spread(scores: Sequence[float]) -> float:
    """Return the standard deviation, or exactly 0 for scores that repeat."""
    return 0.0 if same(*scores) else stdev(scores)


def interval(differences: Sequence[float]) -> tuple[float, float]:
    """Return a 99% interval for the mean of paired differences."""
    count, mean = len(differences), fmean(differences)
    margin = _T_99[count - 2] * spread(differences) / math.sqrt(count)
    return mean - margin, mean + margin


def average(evaluations: Sequence[Evaluation]) -> Evaluation:
    """Return the last evaluation, with each metric's mean in place of its own value."""
    last = evaluations[-1]
    metrics: dict[str, float | None] = {}
    for name in last.metrics:
        values = [value for each in evaluations if (value := each.metrics.get(name)) is not None]
        metrics[name] = (values[0] if same(*values) else fmean(values)) if values else None
    return replace(last, metrics=metrics)
