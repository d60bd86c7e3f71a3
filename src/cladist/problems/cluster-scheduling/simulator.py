"""Many independent clusters, stepped together so that one call rates a job for each of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

MACHINE_KINDS = np.array([[64, 256], [64, 128], [32, 256]])  # cores, GiB
SMALLEST_USEFUL = np.array([1, 4])
LOAD = 1.2
DURATION_SIGMA = 0.8
WARM_UP_SHARE = 0.4

Heuristic = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Mix:
    cores: tuple[int, ...]
    gib_per_core: tuple[int, ...]
    shares: tuple[float, ...]


USUAL_MIX = Mix(cores=(1, 2, 4, 8, 12, 16), gib_per_core=(1, 4, 8), shares=(0.4, 0.35, 0.25))
SECOND_MIX = Mix(cores=(2, 3, 6, 10, 20), gib_per_core=(2, 3, 10), shares=(0.5, 0.25, 0.25))


@dataclass(frozen=True)
class Workload:
    capacity: np.ndarray  # [resource, machine]
    needs: np.ndarray  # [step, resource, trace]
    durations: np.ndarray  # [step, trace], in steps


@dataclass(frozen=True)
class Usage:
    """Percentages, over all traces, after the warm-up."""

    utilisation: float
    stranded: float
    idle: np.ndarray  # [resource, machine]


def workload(mix: Mix, seed: list[int], *, traces: int, jobs: int, machines: int) -> Workload:
    rng = np.random.default_rng(seed)
    shape = (jobs, traces)
    capacity = np.resize(MACHINE_KINDS, (machines, 2)).T.astype(float)
    cores = rng.choice(mix.cores, shape)
    gib_per_core = rng.choice(mix.gib_per_core, shape, p=mix.shares)
    memory = np.ceil(cores * gib_per_core * rng.uniform(0.75, 1.25, shape))
    mean_duration = LOAD * capacity[0].sum() / np.mean(mix.cores)
    spread = rng.lognormal(-(DURATION_SIGMA**2) / 2, DURATION_SIGMA, shape)  # its mean is 1
    durations = np.ceil(mean_duration * spread).astype(int)
    return Workload(capacity, np.stack([cores, memory], axis=1), durations)


def simulate(work: Workload, heuristic: Heuristic) -> Usage:
    """Place every job. The heuristic sees the present jobs only, and only machines that fit."""
    steps, traces = work.durations.shape
    free = np.repeat(work.capacity[:, None, :], traces, axis=1)  # [resource, trace, machine]
    # Whole cores and GiB fit in 16 bits, which spares each evaluation megabytes of fresh pages.
    released = np.zeros((steps + 1, *free.shape), np.int16)
    history = np.zeros((steps, *free.shape), np.int16)
    for step, need in enumerate(work.needs):
        free += released[step]
        trace, machine = _choose(need, free, work.capacity, heuristic)
        end = np.minimum(step + work.durations[step, trace], steps)
        free[:, trace, machine] -= need[:, trace]
        released[end, :, trace, machine] += need[:, trace].T.astype(np.int16)
        history[step] = free
    return _usage(history[int(steps * WARM_UP_SHARE) :], work.capacity)


def _choose(
    need: np.ndarray, free: np.ndarray, capacity: np.ndarray, heuristic: Heuristic
) -> tuple[np.ndarray, np.ndarray]:
    """Return the traces whose job fits somewhere, and the machine for each."""
    fits = (free >= need[:, :, None]).all(axis=0)
    trace, machine = fits.nonzero()
    if not trace.size:
        return trace, machine
    offers = np.concatenate([need[:, trace], free[:, trace, machine], capacity[:, machine]])
    ratings = np.full(fits.shape, -np.inf)
    # A rating of minus infinity must still beat a machine that does not fit.
    ratings[trace, machine] = np.maximum(heuristic(offers), np.finfo(float).min)
    [placed] = fits.any(axis=1).nonzero()
    return placed, ratings.argmax(axis=1)[placed]


def _usage(free: np.ndarray, capacity: np.ndarray) -> Usage:
    useless = (free < SMALLEST_USEFUL[:, None, None]).any(axis=1, keepdims=True)
    idle, stranded = free.mean(axis=(0, 2)), (free * useless).mean(axis=(0, 2))
    total = capacity.sum(axis=1)
    return Usage(
        utilisation=float(100 - 100 * np.mean(idle.sum(axis=1) / total)),
        stranded=float(100 * np.mean(stranded.sum(axis=1) / total)),
        idle=100 * idle / capacity,
    )


def first_fit(offers: np.ndarray) -> np.ndarray:
    return np.zeros(offers.shape[1])


def best_fit(offers: np.ndarray) -> np.ndarray:
    need, free, total = np.split(offers, 3)
    return -((free - need) / total).sum(axis=0)
