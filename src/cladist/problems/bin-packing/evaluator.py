"""Score an online bin-packing heuristic, which learns of each item only as it arrives."""

import numpy as np

import cladist

from verifiers.bins import BIN_PACKING, INSTANCES, ITEMS
from verifiers.data import Exact, items
from verifiers.judging import judge, read_params


def score(program: cladist.Candidate) -> dict[str, float]:
    return measure(program, np.random.default_rng(1))


def holdout(program: cladist.Candidate) -> dict[str, float]:
    return measure(program, np.random.default_rng([2, program.seed]))


def measure(program: cladist.Candidate, rng: np.random.Generator) -> dict[str, float]:
    params = read_params(
        program.params, sizes=("uniform", "weibull"), instances=INSTANCES, items=ITEMS
    )
    shape = params["instances"], params["items"]
    if params["sizes"] == "uniform":
        capacity, sizes = 150, rng.integers(20, 100, shape, endpoint=True)
    else:
        capacity, sizes = 100, np.clip(np.round(45 * rng.weibull(3, shape)), 1, 100).astype(int)
    instances = [
        {"name": str(index), "capacity": capacity, "items": row}
        for index, row in enumerate(sizes.tolist())
    ]
    bins = pack_online(program, sizes, capacity)
    mean_bins = judge(program, BIN_PACKING, {"instances": instances}, {"bins": bins})
    bound = float(np.ceil(sizes.sum(axis=1) / capacity).mean())
    return {"minus_excess_percent": 100 * (1 - mean_bins / bound), "mean_bins": mean_bins}


def pack_online(program: cladist.Candidate, sizes: Exact, capacity: int) -> list[tuple[int, ...]]:
    """Return the bin of each item, by sequence. A choice is final before the next item is sent."""
    program.call("start", *sizes.shape, capacity)
    rounds = [
        items(program.call("place", arrivals), "The result of place", len(arrivals))
        for arrivals in sizes.T.tolist()
    ]
    return list(zip(*rounds, strict=True))
