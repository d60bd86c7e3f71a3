"""Tuning a program's numbers with no model: reals jointly, whole numbers one at a time.

A trial is a set of offsets from the program that its session began with. Where evaluations are
quick, a plan can list ``others`` too. The proposer has them scored in one batch, and the plan that
is stored has the best one's offsets, with how many were ``tried`` and how many were ``better``.
"""

import math
from collections.abc import Mapping
from random import Random
from typing import Any

from cladist.core.attempts import Outcome, Plan
from cladist.core.scoring import Rank
from cladist.core.statistics import same
from cladist.search.cma import Cma
from cladist.search.members import Member, distance
from cladist.search.population import Pick, Population

_MOST_FLOATS = 32
_MOST_SESSIONS = 3
_FIRST_STEPS = (0.25, 0.08, 0.25, 0.6, 0.02)
_SINGLE_SHARE = 0.4
_CATCH_UP_ROUNDS = 4
_IDLE_ROUNDS = 2
_NEGLIGIBLE = 0.003
_BATCH, _SMALLEST_BATCH = 32, 4
_QUICK_S = 0.05


class TuningSession:
    """The tuning of one program. It goes on, round by round, while that pays."""

    def __init__(self, key: int, start: Pick, step: float, negligible: float) -> None:
        """A round is idle if it adds less than the ``negligible`` share of the gain so far."""
        self.key, self.start, self._negligible = key, start, negligible
        self.best = origin = start.parent
        dimensions = min(origin.floats, _MOST_FLOATS)
        self._first = key * _MOST_FLOATS % origin.floats if origin.floats > dimensions else 0
        self._cma = Cma(dimensions, step)
        self._integers: dict[int, float] = {}
        self._round_length = 8 + min(2 * (origin.floats + origin.integers), 24)
        self._round_start = origin.rank
        self._trials = self._idle_rounds = 0
        self._is_quick, self._batches_work = False, True

    def trial(self, rng: Random, *, may_batch: bool = False) -> Plan:
        origin, cma = self.start.parent, self._cma
        floats, integers = list(cma.mean), dict(self._integers)
        whole_share = origin.integers / (origin.integers + origin.floats)
        detail: dict[str, Any] = {}
        if not floats or rng.random() < (whole_share if origin.marked else whole_share / 4):
            at = rng.randrange(origin.integers)
            integers[at] = round(integers.get(at, 0) + rng.gauss(0, 0.4), 3)
            detail["move"] = "whole"
        elif len(floats) > 1 and rng.random() < _SINGLE_SHARE:
            at = detail["move"] = rng.randrange(len(floats))
            floats[at] += 2 * cma.reach(at) * rng.gauss()
        else:
            floats = cma.sample(rng)
        digits = 3 - math.floor(math.log10(cma.sigma))
        can_batch = may_batch and self._is_quick and self._batches_work and self.best.is_measured
        if can_batch and "move" not in detail:
            others = [[round(it, digits) for it in cma.sample(rng)] for _ in range(_BATCH - 1)]
            detail |= {"others": others, "bar": self.best.rank.score}
        detail |= {
            "session": self.key,
            "line": self.start.line,
            "base": self.best.number,
            "step": float(f"{cma.sigma:.2g}"),
            "first": self._first,
            "floats": [round(offset, digits) for offset in floats],
            "integers": [list(pair) for pair in integers.items()],
        }
        return Plan("tune", origin.number, island=self.start.island, detail=detail)

    def owns(self, plan: Plan) -> bool:
        # After a resume with other settings, the key alone can name another session.
        return (plan.detail["session"], plan.parent) == (self.key, self.start.parent.number)

    def learn(self, plan: Plan, outcome: Outcome, members: Mapping[int, Member]) -> None:
        detail = plan.detail
        base, result = members.get(detail["base"], self.best), members.get(outcome.number)
        self._trials += 1
        success = result is not None and result.rank > base.rank
        move = detail.get("move")
        self._is_quick |= 0 < outcome.evaluation_s < _QUICK_S
        if "tried" in detail:
            self._batches_work &= _is_sound_batch(detail, outcome)
        if "tried" in detail and self._batches_work:
            self._cma.adapt_to_batch(detail["better"] / detail["tried"], detail["step"])
        elif move is None:
            self._cma.adapt(success, detail["step"])
        elif move != "whole":
            # A number that breaks the program must not spoil the joint steps.
            broken = result is None or result.rank.correct < base.rank.correct
            self._cma.stretch(move, 1.5 if success else 0.2 if broken else 0.85)
        if result is not None and result.rank > self.best.rank:
            self.best, self._integers = result, dict(detail["integers"])
            if detail["floats"] != self._cma.mean:
                self._cma.move(detail["floats"])

    def is_over(self, target: Rank) -> bool:
        """After each round: has it dried up, or is it too slow ever to reach the target?"""
        if self._trials % self._round_length:
            return False
        gain = distance(self._round_start, self.best.rank)
        total = distance(self.start.parent.rank, self.best.rank)
        self._round_start = self.best.rank
        useful = gain == math.inf or gain > self._negligible * (total if total < math.inf else 0)
        self._idle_rounds = 0 if useful else self._idle_rounds + 1
        behind = distance(self.best.rank, target) > _CATCH_UP_ROUNDS * gain
        return behind or self._idle_rounds > _IDLE_ROUNDS or self._cma.is_degenerate


def _is_sound_batch(detail: Mapping[str, Any], outcome: Outcome) -> bool:
    """Was it worth its cost, and did its best trial score the same in a process of its own?"""
    if detail["tried"] < _SMALLEST_BATCH:
        return False
    if outcome.rejected or detail["score"] is None:
        return True
    return bool(outcome.rank and outcome.rank.correct and same(outcome.rank.score, detail["score"]))


class Tuner:
    """A few sessions at once, on the most promising programs."""

    def __init__(self, population: Population) -> None:
        self._population = population
        self.sessions: list[TuningSession] = []
        self._opened = 0

    def offer(self, start: Pick) -> None:
        """Open a session for a program, unless better ones are already waiting."""
        member = start.parent
        if not member.floats + member.integers:
            return
        if any(session.start.parent.family is member.family for session in self.sessions):
            return
        if len(self.sessions) == _MOST_SESSIONS:
            weakest = min(self.sessions, key=lambda session: session.best.rank)
            if weakest.best.rank >= member.rank:
                return
            self.sessions.remove(weakest)
        step = _FIRST_STEPS[0 if member.marked else self._opened % len(_FIRST_STEPS)]
        self.sessions.append(TuningSession(self._opened, start, step, _NEGLIGIBLE))
        self._opened += 1

    def trial(self, rng: Random, *, may_batch: bool = False) -> Plan:
        ranked = sorted(self.sessions, key=lambda session: session.best.rank, reverse=True)
        [session] = rng.choices(ranked, [1 / place**2 for place in range(1, len(ranked) + 1)])
        return session.trial(rng, may_batch=may_batch)

    def observe(self, plan: Plan, outcome: Outcome) -> None:
        """Take in a trial that the population has already seen."""
        for session in [each for each in self.sessions if each.owns(plan)]:
            session.learn(plan, outcome, self._population.members)
            if session.is_over(self._population.best_rank):
                self.sessions.remove(session)
