"""Runs variants of a task over several seeds, and gathers what each reached for its spend."""

import math
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from cladist.core.attempts import INITIAL, Outcome, Plan
from cladist.core.task import Task
from cladist.engine.control import Control
from cladist.engine.parts import open_parts
from cladist.report.summary import Summary, summarise
from cladist.runner.runs import start
from cladist.store.experiment_store import ExperimentStore
from cladist.store.store import Store

Axis = Literal["calls", "cost_usd", "programs"]

_SHARES = (0.1, 0.25, 0.5, 0.75, 1.0)
_CONFIDENCE = 0.9


class Spend(NamedTuple):
    """What a run had spent, and its best score by then."""

    programs: int
    calls: int
    cost_usd: float | None
    score: float | None


@dataclass(frozen=True, slots=True)
class Run:
    variant: str
    seed: int
    summary: Summary
    curve: list[Spend]


class Spread(NamedTuple):
    """The scores of a variant's runs at one spend. None means no correct program yet."""

    spend: float
    median: float | None
    low: float | None
    high: float | None


async def compare(
    store: Store, variants: Mapping[str, Task], seeds: Sequence[int], control: Control
) -> list[Run]:
    """Run seed by seed, so that a stop leaves the variants even. A run cut short ends them all."""
    for task in variants.values():
        async with open_parts(task, control):  # a missing key shows before anything is spent
            pass
    runs: list[Run] = []
    for seed in seeds:
        for name, task in variants.items():
            control.watcher.notice(f"Run {len(runs) + 1} of {len(seeds) * len(variants)}: {name}")
            settings = task.settings.updated({"seed": seed}, "--seeds")
            records = (await start(store, task.with_settings(settings), control)).records
            experiment = records.experiment()
            summary = summarise(experiment, records.history.best(experiment))
            runs.append(Run(name, seed, summary, curve_of(outcomes_of(records))))
            if control.interrupted or summary.state != "COMPLETED":
                return runs
            control.stop, control.leaving = None, False
            control.stopping.clear()
    return runs


def outcomes_of(records: ExperimentStore) -> Iterator[tuple[Plan, Outcome]]:
    seen = 0
    while (news := records.attempts.news(seen)).upto > seen:
        seen = news.upto
        yield from news.outcomes


def curve_of(outcomes: Iterable[tuple[Plan, Outcome]]) -> list[Spend]:
    """Return each step that raised the best score, and the last step."""
    curve, step = [], Spend(0, 0, 0.0, None)
    for plan, outcome in outcomes:
        is_trial = step.calls and not plan.model and plan.proposer != INITIAL
        rank, cost = outcome.rank, outcome.cost_usd if outcome.calls else 0.0
        step = Spend(
            step.programs + (not (is_trial or outcome.rejected or outcome.notes)),
            step.calls + outcome.calls,
            None if step.cost_usd is None or cost is None else step.cost_usd + cost,
            step.score,
        )
        is_full = rank is not None and rank.correct and rank.stage == 0
        if rank and is_full and (step.score is None or rank.score > step.score):
            step = step._replace(score=rank.score)
            curve.append(step)
    return curve if curve[-1:] == [step] else [*curve, step]


def scores_against(axis: Axis, runs: Sequence[Run]) -> dict[str, list[Spread]]:
    """Return each variant's scores at a few spends, or nothing if the spend is 0 or unknown."""
    totals = [getattr(run.curve[-1], axis) for run in runs]
    if None in totals or not any(totals):
        return {}
    spends = [share * max(totals) for share in _SHARES]
    spends = spends if axis == "cost_usd" else sorted({math.ceil(spend) for spend in spends})
    curves: dict[str, list[list[Spend]]] = {}
    for run in runs:
        curves.setdefault(run.variant, []).append(run.curve)
    return {
        variant: [_point(spend, [_score_at(it, axis, spend) for it in own]) for spend in spends]
        for variant, own in curves.items()
    }


def median_interval(count: int) -> tuple[int, float]:
    """Return how many values to drop from each end to bracket the median, and the confidence.

    It assumes no distribution. Under five values, even their whole range gives less than 90%.
    """

    def confidence(dropped: int) -> float:
        return 1 - sum(math.comb(count, k) for k in range(dropped + 1)) / 2.0 ** (count - 1)

    dropped = 0
    while confidence(dropped + 1) >= _CONFIDENCE:
        dropped += 1
    return dropped, confidence(dropped)


def _score_at(curve: Sequence[Spend], axis: Axis, spend: float) -> float:
    scores = [it.score for it in curve if it.score is not None and getattr(it, axis) <= spend]
    return max(scores, default=-math.inf)


def _point(spend: float, scores: list[float]) -> Spread:
    scores.sort()
    dropped, _ = median_interval(len(scores))
    values = statistics.median(scores), scores[dropped], scores[-1 - dropped]
    return Spread(spend, *(value if math.isfinite(value) else None for value in values))
