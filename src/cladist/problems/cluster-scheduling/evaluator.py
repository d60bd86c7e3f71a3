"""Score a placement heuristic. The cluster's state and the jobs to come stay in this process."""

import json
import os
from functools import partial

import numpy as np
from simulator import (
    MACHINE_KINDS,
    SECOND_MIX,
    USUAL_MIX,
    Usage,
    best_fit,
    first_fit,
    simulate,
    workload,
)

import cladist

from verifiers.judging import read_params

VISIBLE, HELD_OUT = 1, 2  # separate streams of random numbers
HELD_OUT_FACTOR = 2

SIZES = read_params(
    json.loads(os.environ["CLADIST_PARAMS"]),
    traces=range(1, 1025),
    jobs=range(1, 20_001),
    machines=range(1, 301),
)
# The top level runs once, so no evaluation pays for these.
WORK = workload(USUAL_MIX, [VISIBLE], **SIZES)
BASELINES = {"first fit": simulate(WORK, first_fit), "best fit": simulate(WORK, best_fit)}


def test_rates_empty_and_exactly_fitting_machines(program: cladist.Candidate) -> None:
    pairs = [[1, 1, 64, 256, 64, 256], [16, 160, 16, 160, 32, 256], [4, 16, 4, 100, 64, 128]]
    _ratings(program, np.array(pairs, dtype=float).T.copy())


def score(program: cladist.Candidate) -> dict[str, float]:
    usage = simulate(WORK, partial(_ratings, program))
    lines = [
        f"{name}: utilisation {each.utilisation:.2f}, stranded {each.stranded:.2f}"
        for name, each in BASELINES.items()
    ]
    program.note("baselines", "\n".join(lines))
    program.note("idle resources", _describe_idle(usage))
    return {"utilisation": usage.utilisation, "stranded": usage.stranded}


def holdout(program: cladist.Candidate) -> dict[str, float]:
    """Measure unseen traces of both mixes, with first fit and best fit on the same traces."""
    heuristics = {"": partial(_ratings, program), "first_fit_": first_fit, "best_fit_": best_fit}
    metrics = {}
    for suffix, mix, factor in (("", USUAL_MIX, HELD_OUT_FACTOR), ("_second_mix", SECOND_MIX, 1)):
        sizes = SIZES | {"traces": SIZES["traces"] * factor}
        work = workload(mix, [HELD_OUT, program.seed], **sizes)
        for prefix, heuristic in heuristics.items():
            usage = simulate(work, heuristic)
            metrics[f"{prefix}utilisation{suffix}"] = usage.utilisation
            metrics[f"{prefix}stranded{suffix}"] = usage.stranded
    return metrics


def _ratings(program: cladist.Candidate, offers: np.ndarray) -> np.ndarray:
    ratings = program.call("rate", offers)
    pairs = offers.shape[1]
    if not isinstance(ratings, np.ndarray) or ratings.dtype != float or ratings.shape != (pairs,):
        raise cladist.Invalid(f"priority must return one number for each of the {pairs} pairs.")
    if (undefined := np.isnan(ratings)).any():
        arguments = ", ".join(f"{value:g}" for value in offers[:, undefined.argmax()])
        raise cladist.Invalid(f"priority({arguments}) is NaN.")
    return ratings


def _describe_idle(usage: Usage) -> str:
    lines = []
    for index, (cores, gib) in enumerate(MACHINE_KINDS[: usage.idle.shape[1]]):
        cpu, memory = usage.idle[:, index :: len(MACHINE_KINDS)].mean(axis=1)
        lines.append(f"{cores}-core, {gib} GiB machines: {cpu:.0f}% of cores, {memory:.0f}% of GiB")
    return "\n".join(lines)
