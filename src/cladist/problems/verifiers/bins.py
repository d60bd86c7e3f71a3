"""Bin packing: every item in one bin, and no bin over its capacity."""

from collections import Counter

from cladist import Invalid

from .data import Fields, array, between, field, integer, items, near_miss
from .judging import Problem

INSTANCES = between(1, 200)
ITEMS = between(1, 100_000)


def verify(construction: Fields, instances: object) -> float:
    """Return the mean number of bins in use."""
    listed = items(instances, "instances", INSTANCES)
    packings = items(field(construction, "bins"), "bins", len(listed))
    used = [
        _bins_used(instance, packing, f"bins[{index}]")
        for index, (instance, packing) in enumerate(zip(listed, packings, strict=True))
    ]
    return sum(used) / len(used)


def _bins_used(instance: object, packing: object, what: str) -> int:
    capacity = integer(field(instance, "capacity"), "capacity")
    sizes = array(instance, "items", ITEMS, entry=integer)
    if sizes.min() <= 0 or capacity <= 0:
        raise Invalid("The capacity and every item must be above 0.")
    places = array({what: packing}, what, len(sizes), entry=integer)
    if places.min() < 0 or places.max() >= len(sizes):
        raise Invalid(f"{what} must number its bins from 0 to {len(sizes) - 1}.")
    loads: Counter[int] = Counter()
    for place, size in zip(places, sizes, strict=True):
        loads[place] += size
    [(fullest, load)] = loads.most_common(1)
    if load > capacity:
        reason = f"{what} puts {load} in bin {fullest}, whose capacity is {capacity}."
        raise near_miss(reason, sum(load > capacity for load in loads.values()) / len(loads))
    return len(loads)


BIN_PACKING = Problem("bin-packing", verify, {"instances": None})
