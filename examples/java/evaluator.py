"""Builds the scheduler, and scores how late its jobs finish."""

import random

import cladist


def validate(program: cladist.Candidate) -> None:
    program.run(["javac", "Schedule.java"])


def score(program: cladist.Candidate) -> dict[str, float]:
    return {"score": -lateness(program, seed=0)}


def holdout(program: cladist.Candidate) -> dict[str, float]:
    return {"score": -lateness(program, seed=1)}


def lateness(program: cladist.Candidate, seed: int) -> float:
    rng = random.Random(seed)
    jobs = [(rng.randint(1, 20), rng.randint(1, 10), rng.randint(0, 1000)) for _ in range(200)]
    numbers = " ".join(str(number) for job in jobs for number in job)
    output = program.run(["java", "-cp", ".", "Schedule"], stdin=numbers).stdout
    order = [int(word) for word in output.split()]
    if sorted(order) != list(range(len(jobs))):
        raise cladist.Invalid("The order has to name each job once.")
    now = total = 0
    for length, weight, due in (jobs[index] for index in order):
        now += length
        total += weight * max(now - due, 0)
    return total / len(jobs)
