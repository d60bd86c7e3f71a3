"""Hands the program a function to minimise. It runs here, hidden, and its calls are counted."""

import math
import random

import cladist


def score(program: cladist.Candidate):
    return measure(program, range(4))


def holdout(program: cladist.Candidate):
    return measure(program, range(4, 12))


def measure(program, seeds):
    scores = [1 / (1 + lowest_value(program, seed)) for seed in seeds]
    return {"closeness": sum(scores) / len(scores), "instances": scores}


def lowest_value(program, seed):
    dimension, allowed = program.params["dimension"], program.params["calls"]
    rng = random.Random(seed)
    centre = [rng.uniform(-3, 3) for _ in range(dimension)]
    calls = 0

    def height(point):
        if len(point) != dimension or not all(math.isfinite(x) for x in point):
            raise cladist.Invalid(f"A point must be {dimension} finite numbers.")
        offsets = [float(point[i]) - centre[i] for i in range(dimension)]
        return sum(x * x + 1 - math.cos(4 * x) for x in offsets)

    def counted(point):
        nonlocal calls
        calls += 1
        if calls > allowed:  # this fails the program, even if it would catch the exception
            raise cladist.Invalid(f"f was called more than {allowed} times.")
        return height(point)

    return height(program.call("minimise", counted, dimension, allowed))
