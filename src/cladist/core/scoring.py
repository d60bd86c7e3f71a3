"""The one definition of fitness. The search, the prompts and the reports all use it."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from cladist.core.evaluation import Evaluation, Gate, Insight, Purpose
from cladist.core.statistics import mean, spread

PENALTY = -1e12


class Rank(NamedTuple):
    """Orders programs: correct before partly correct, then later cascade stages, then score."""

    correct: bool
    stage: int
    score: float


def choose_objective(metrics: Collection[str], named: str | None) -> str | None:
    """Return the metric to maximise, or None where the user has to say."""
    if named is not None:
        return named
    for name in ("combined_score", "score"):
        if name in metrics:
            return name
    return next(iter(metrics)) if len(metrics) == 1 else None


def objective_for(purpose: Purpose, metrics: Collection[str], objective: str | None) -> str | None:
    """Return what decides a further measurement. Held-out inputs may give it another name."""
    if purpose is Purpose.HOLDOUT and objective not in metrics:
        return choose_objective(metrics, None) or objective
    return objective


def judge(evaluation: Evaluation, objective: str | None, penalty: float = PENALTY) -> Evaluation:
    """Give an evaluation its combined score, and fail it if it has no usable objective."""
    metrics = {
        name: value if value is not None and math.isfinite(value) else None
        for name, value in evaluation.metrics.items()
    }
    evaluation = replace(evaluation, metrics=metrics)
    if evaluation.gate is Gate.VERIFICATION:
        return replace(evaluation, score=penalty * (1 - evaluation.passed))
    if evaluation.gate is not None:
        return replace(evaluation, score=penalty)

    name = choose_objective(metrics, objective)
    got = ", ".join(metrics) or "nothing"
    if name is None:
        error = f"The evaluator returned no clear objective (got: {got}). Add --objective METRIC."
    elif name not in metrics:
        error = (
            f'The evaluator returned no "{name}" (got: {got}). '
            "Return it, or start a run with another --objective."
        )
    elif (score := metrics[name]) is None:
        error = f'"{name}" is not a finite number.'
    elif score == PENALTY:  # how the API's clients report a failure
        error = "The evaluator reported a failure."
    else:
        return replace(evaluation, score=score)
    return replace(evaluation, gate=Gate.EVALUATION, error=error, score=penalty)


def average(measurements: Sequence[Evaluation]) -> Evaluation:
    """Return the last measurement, with the mean of each metric and instance in place."""

    def means(tables: Sequence[Mapping[str, float | None]]) -> dict[str, float]:
        found = {name: [it[name] for it in tables if name in it] for name in tables[-1]}
        known = {name: [it for it in values if it is not None] for name, values in found.items()}
        return {name: mean(values) for name, values in known.items() if values}

    last = measurements[-1]
    metrics = dict.fromkeys(last.metrics) | means([each.metrics for each in measurements])
    instances = means([each.instances for each in measurements])
    return replace(last, metrics=metrics, instances=instances)


def derive(first: Evaluation, repeats: Sequence[Evaluation]) -> tuple[Evaluation, float]:
    """Return a program's result and its noise, from judged measurements that are all correct.

    The first score got the program noticed, so where scores vary it is biased upwards, and is
    left out of the mean.
    """
    noise = spread([each.score for each in (first, *repeats) if each.score is not None])
    if not noise:
        return first, noise
    usual = average(repeats)
    score = mean([each.score for each in repeats if each.score is not None])
    return replace(first, metrics=usual.metrics, instances=usual.instances, score=score), noise


def rank(evaluation: Evaluation) -> Rank | None:
    """Return a judged evaluation's place in the order, or None if it may not breed."""
    return rank_of(evaluation.gate, evaluation.passed, evaluation.stages_left, evaluation.score)


def rank_of(gate: Gate | None, passed: float, stages_left: int, score: float | None) -> Rank | None:
    if gate is Gate.VERIFICATION and passed > 0:
        return Rank(False, 0, passed)
    if gate is None and score is not None:
        return Rank(True, -stages_left, score)
    return None


def failure(gate: Gate, error: str, *insights: Insight) -> Evaluation:
    """Return the evaluation of a program that got nothing right at this gate."""
    return Evaluation(gate=gate, error=error, passed=0.0, insights=insights)
