"""Replays requests against the program's policy. The cache itself is here, so hits are real."""

import random

import cladist


def score(program: cladist.Candidate):
    return measure(program, seed=0)


def holdout(program: cladist.Candidate):
    return measure(program, seed=1)


def measure(program, seed):
    rates = {f"skew {skew}": hit_rate(program, requests(skew, seed)) for skew in (0.6, 0.9, 1.2)}
    return {"hit_rate": sum(rates.values()) / len(rates), "instances": rates}


def requests(skew, seed):
    rng = random.Random(seed)
    keys = rng.sample(range(10**6), 300)
    return rng.choices(keys, [rank**-skew for rank in range(1, 301)], k=1500)


def hit_rate(program, trace):
    size = program.params["size"]
    policy = program.create("Policy", size)  # the object lives in the program's process
    cache, hits = set(), 0
    for key in trace:
        if key in cache:
            hits += 1
        elif len(cache) == size:
            evicted = policy.evict()
            if evicted not in list(cache):
                raise cladist.Invalid(f"evict() returned {evicted!r}, which is not in the cache.")
            cache.remove(evicted)
        cache.add(key)
        policy.touch(key)
    return hits / len(trace)
