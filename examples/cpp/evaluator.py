"""Builds the cache, and replays its evictions here, so that it cannot claim false hits."""

import random

import cladist

SIZE = 20


def validate(program: cladist.Candidate) -> None:
    program.run(["g++", "-std=c++17", "-O1", "-o", "cache", "src/main.cpp"])


def score(program: cladist.Candidate) -> dict[str, float]:
    return {"hit_rate": hit_rate(program, seed=0)}


def holdout(program: cladist.Candidate) -> dict[str, float]:
    return {"hit_rate": hit_rate(program, seed=1)}


def hit_rate(program: cladist.Candidate, seed: int) -> float:
    trace = random.Random(seed).choices(range(500), [1 / rank for rank in range(1, 501)], k=10_000)
    output = program.run(["./cache"], stdin=" ".join(map(str, [SIZE, *trace]))).stdout
    victims = map(int, output.split())
    cache, hits = set(), 0
    for key in trace:
        if key in cache:
            hits += 1
        elif len(cache) == SIZE:
            if (victim := next(victims, None)) not in cache:
                raise cladist.Invalid(f"It evicted {victim}, which was not in the cache.")
            cache.remove(victim)
        cache.add(key)
    return hits / len(trace)
