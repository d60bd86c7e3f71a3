"""Scores the value packed into random knapsacks. Syntax errors fail validation by themselves."""

import random

import cladist

CAPACITY = 400


def score(program: cladist.Candidate) -> dict[str, float]:
    return {"value": mean_value(program, range(30))}


def holdout(program: cladist.Candidate) -> dict[str, float]:
    return {"value": mean_value(program, range(1000, 1100))}


def mean_value(program: cladist.Candidate, seeds: range) -> float:
    cases = [
        [(rng.randint(1, 100), rng.randint(1, 100)) for _ in range(50)]
        for rng in map(random.Random, seeds)
    ]
    choices = program.map("choose", [(items, CAPACITY) for items in cases])
    total = 0
    for items, chosen in zip(cases, choices, strict=True):
        packed = [item for index, item in enumerate(items) if index in chosen]
        if sum(weight for _, weight in packed) > CAPACITY:
            raise cladist.Invalid("The chosen items weigh more than the capacity.")
        total += sum(value for value, _ in packed)
    return total / len(cases)
