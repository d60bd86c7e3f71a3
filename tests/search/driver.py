"""Drives a strategy with made-up outcomes, and keeps a record."""

import json
from collections import Counter, deque
from dataclasses import replace
from random import Random

from cladist.core.attempts import INITIAL, Capacity, Outcome, Plan
from cladist.core.scoring import Rank
from cladist.core.settings import Settings
from cladist.search.factory import build_strategy

NO_ADVICE = {"ideas": False, "lessons": False, "meta_prompts": False}


def settings(models=("a:one",), budget=None, **search):
    changes = {"models": list(models), "search": search, "budget": budget}
    return Settings().updated(changes, "the test")


def scored(score, traits=None, **metrics):
    return Outcome(
        0, Rank(True, 0, score), metrics={"score": score, **metrics}, traits=traits or {}
    )


def notes_for(plan):
    kinds = plan.detail["kinds"]
    return Outcome(0, notes=tuple(kinds + ["idea", "idea"] * ("idea" in kinds)))


class Driver:
    """``answer(plan)`` gives each outcome. Its number and its call are filled in."""

    def __init__(self, settings, first=None, seed=0):
        self.settings, self.rng = settings, Random(seed)
        self.strategy = build_strategy(settings)
        self.log, self.outcomes, self.count = [], {}, 0
        self.add(first or scored(0.0))

    def add(self, outcome):
        self.count += 1
        self.observe(Plan(INITIAL), replace(outcome, number=self.count - 1))

    def observe(self, plan, outcome):
        self.log.append((plan, outcome))
        self.outcomes[outcome.number] = outcome
        self.strategy.observe(plan, outcome)

    def run(self, attempts, answer, in_flight=1, can_call=True, progress=0.0):
        pending, end = deque(), self.count + attempts
        while True:
            capacity = Capacity(can_call, True, [plan for _, plan in pending], progress)
            room = len(pending) < in_flight and self.count < end
            if room and (plan := self.strategy.select(self.rng, capacity)):
                stored = replace(plan, detail=json.loads(json.dumps(plan.detail, allow_nan=False)))
                pending.append((self.count, stored))
                self.count += 1
            elif pending:
                pending.rotate(self.rng.randrange(len(pending)))
                number, plan = pending.pop()
                self.observe(
                    plan, replace(answer(plan), number=number, calls=int(bool(plan.model)))
                )
            else:
                return self

    def score(self, number):
        return self.outcomes[number].rank.score

    def plans(self, proposer=None):
        return [plan for plan, _ in self.log[1:] if proposer in (None, plan.proposer)]

    def tally(self, key, proposer=None):
        return Counter(map(key, self.plans(proposer)))

    @property
    def best(self):
        return max(outcome.rank for _, outcome in self.log if outcome.rank).score

    def worse(self, plan):
        """Answer as a model that never improves anything."""
        return notes_for(plan) if plan.proposer == "plan" else scored(-1 - self.rng.random())

    def better(self, plan):
        return notes_for(plan) if plan.proposer == "plan" else scored(self.best + 1)
