"""Run the real search, prompts and tuner on a landscape in one process, with no engine."""

import asyncio
from collections import deque
from random import Random

from landscapes import measure, program, reply

from cladist.core.attempts import (
    INITIAL,
    Advice,
    Brief,
    Capacity,
    Outcome,
    Plan,
    Program,
    Proposal,
)
from cladist.core.models import Reply
from cladist.core.scoring import Rank
from cladist.core.settings import Settings
from cladist.core.task import Task
from cladist.propose.factory import build_proposers
from cladist.search.factory import build_strategy
from cladist.source.traits import traits

MODELS = {"sim:usual": {}, "sim:sloppy": {"broken_share": 0.7}, "sim:marking": {"marks": True}}


class Simulation:
    def __init__(self, landscape, changes, seed, calls, in_flight=1):
        settings = Settings().updated({"models": ["sim:usual"]} | changes, "the benchmark")
        first = {"design.py": program(landscape.first)}
        self.landscape, self.seed, self.budget, self.in_flight = landscape, seed, calls, in_flight
        self.strategy = build_strategy(settings)
        self.proposers = build_proposers(Task(name="landscape", files=first, settings=settings))
        self.programs, self.notes, self.seen = {}, {}, set()
        self.curve = []
        """The best score after each call."""
        self.best, self.trials = float("-inf"), 0
        self.strategy.observe(Plan(INITIAL), self._evaluate(0, first, 0))

    async def run(self):
        pending, number = deque(), 0
        while True:
            plans = [plan for _, plan, _ in pending]
            called = len(self.curve) + sum(plan.model is not None for plan in plans)
            free = sum(plan.model is not None for plan in plans) < self.in_flight
            capacity = Capacity(free and called < self.budget, True, plans, called / self.budget)
            rng = Random(f"{self.seed}:{number + 1}")
            plan = self.strategy.select(rng, capacity) if len(plans) < self.in_flight else None
            if plan:
                number += 1
                pending.append((number, plan, rng))
            elif pending:
                await self._attempt(*pending.popleft())
            else:
                return self.curve

    async def _attempt(self, number, plan, rng):
        before = len(self.curve)

        async def ask(prompt, purpose):
            self.curve.append(self.best)
            return Reply(reply(self.landscape, prompt.text, rng, **MODELS[plan.model]))

        others = tuple(self.programs[other] for other in plan.inspirations)
        notes = tuple(self.notes[attempt][index] for attempt, index in plan.notes)
        brief = Brief(plan, self.programs[plan.parent], inspirations=others, notes=notes)
        result = await self.proposers[plan.proposer].propose(brief, ask, rng)
        calls = len(self.curve) - before
        if isinstance(result, Advice):
            self.notes[number] = result.notes
            outcome = Outcome(number, notes=tuple(it.kind for it in result.notes), calls=calls)
        elif isinstance(result, Proposal) and result.files["design.py"] not in self.seen:
            self.trials += plan.model is None
            outcome = self._evaluate(number, result.files, calls)
        else:
            outcome = Outcome(number, rejected="duplicate", calls=calls)
        self.strategy.observe(plan, outcome)

    def _evaluate(self, number, files, calls):
        self.programs[number] = Program(number, files)
        self.seen.add(files["design.py"])
        try:
            score = measure(self.landscape, files["design.py"])
        except NameError:
            return Outcome(number, calls=calls)
        self.best = max(self.best, score)
        self.curve[-1:] = [self.best] * bool(self.curve)
        rank = Rank(True, 0, score)
        return Outcome(number, rank, metrics={"score": score}, traits=traits(files), calls=calls)


def simulate(landscape, changes, seed, calls, in_flight=1):
    """Return the best score after each call."""
    return asyncio.run(Simulation(landscape, changes, seed, calls, in_flight).run())[:calls]
