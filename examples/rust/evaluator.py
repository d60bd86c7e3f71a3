"""Builds the packer, and scores how full it leaves its bins."""

import random
from collections import Counter

import cladist

CAPACITY = 100


def validate(program: cladist.Candidate) -> None:
    program.run(["rustc", "--edition", "2021", "-o", "pack", "main.rs"])


def score(program: cladist.Candidate) -> dict[str, float]:
    return {"fill": fill(program, seed=0)}


def holdout(program: cladist.Candidate) -> dict[str, float]:
    return {"fill": fill(program, seed=1)}


def fill(program: cladist.Candidate, seed: int) -> float:
    sizes = random.Random(seed).choices(range(10, 71), k=2000)
    bins = program.run(["./pack"], stdin=" ".join(map(str, sizes))).stdout.split()
    if len(bins) != len(sizes):
        raise cladist.Invalid(f"It placed {len(bins)} of {len(sizes)} items.")
    loads = Counter()
    for size, name in zip(sizes, bins, strict=True):
        loads[name] += size
    if max(loads.values()) > CAPACITY:
        raise cladist.Invalid("A bin is over its capacity.")
    return sum(sizes) / (CAPACITY * len(loads))
