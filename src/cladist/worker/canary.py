"""Tells a broken evaluator from bad candidates, by trying a program that is known to be good."""

import asyncio
import time
from dataclasses import replace

from cladist.core.errors import EvaluatorFault
from cladist.core.evaluation import FIRST_FRESH_SEED, Evaluation, Gate, Job, Lease, Purpose
from cladist.core.protocols import Evaluator
from cladist.core.statistics import same

_TRIES = 3
"""A flaky or noisy program seldom goes wrong this often in a row."""
_GAIN_TRIES = 8
"""The same for a program that the search has picked, perhaps for its luck."""
_ROUTINE_SHARE = 0.01
_FAILURE_SHARE = 0.05
_BLAMELESS = "The evaluator, its data or this machine has changed, so no candidate is to blame."
_FREE_CHECKS = 2
_FIRST_STREAK, _LONGEST_STREAK = 3, 16


class Canary:
    """Evaluates jobs, and between them the known program, in a small share of the time."""

    def __init__(self, evaluator: Evaluator, known: Job, result: Evaluation) -> None:
        """``result`` is what the ``known`` job gave while all was well."""
        self.unchecked: set[int] = set()
        """The programs that were measured since the evaluator was last found sound."""
        self._failed: set[int] = set()
        self._drifted = self._concluding = False
        self._evaluator = evaluator
        self._known = known
        self._result = result
        self._lock = asyncio.Lock()
        self._checks = self._streak = 0
        self._longest_streak = _FIRST_STREAK
        self._working_s = self._checking_s = 0.0
        self._last_score: float | None = None
        self._gain: Job | None = None
        """A job that always scores, where the known one gives what a broken evaluator would."""
        self._gain_tries = _TRIES if self._score(result) in (None, 0) else 0

    @property
    def doubted(self) -> set[int]:
        """The results to take back. Scores stand, unless the known program's own has changed."""
        return self.unchecked if self._drifted else self.unchecked & self._failed

    async def evaluate(self, lease: Lease) -> Evaluation:
        """Return the job's result, or raise ``EvaluatorFault`` if it cannot be trusted."""
        job = lease.job
        objective = job.objective or self._known.objective
        self._known = replace(self._known, objective=objective, steady=job.steady)
        if job.command:
            return await self._evaluator.evaluate(job)
        # A construction is verified on its own, whatever programs have scored.
        is_verdict = job.seed >= FIRST_FRESH_SEED and not job.assignment
        if is_verdict and not self._concluding and self.unchecked:
            await self.check()  # no verdict may rest on scores that are in doubt
        self._concluding |= is_verdict
        started = time.monotonic()
        evaluation = await self._evaluator.evaluate(job)
        if not evaluation.correct:
            self._failed.add(lease.program)
        self._working_s += time.monotonic() - started
        self.unchecked.add(lease.program)
        if self._gain_tries and job.purpose is Purpose.FIRST and self._score(evaluation):
            await self._try_as_known(job)
        if self._is_due(job, evaluation):
            await self.check()
        return evaluation

    async def check(self) -> None:
        """Raise ``EvaluatorFault`` unless the known program gives what it gave before."""
        measured = set(self.unchecked)
        async with self._lock:
            if measured and not measured & self.unchecked:  # another check has covered them
                return
            measured, started = set(self.unchecked), time.monotonic()
            for _ in range(_TRIES):
                now = await self._evaluator.evaluate(self._known)
                if (change := self._change(now)) is None:
                    break
            else:
                self._drifted = now.correct
                raise EvaluatorFault(f"The initial program {change}\n{_BLAMELESS}")
            await self._check_gain()
            self.unchecked -= measured
            self._failed -= measured
            self._checks += 1
            self._streak = 0
            self._checking_s += time.monotonic() - started

    async def _try_as_known(self, job: Job) -> None:
        self._gain_tries -= 1
        if job.assignment or job.carried:
            return
        for _ in range(_TRIES):
            if not self._score(await self._evaluator.evaluate(job)):
                return
        self._gain, self._gain_tries = job, 0

    async def _check_gain(self) -> None:
        if self._gain is None:
            return
        for _ in range(_GAIN_TRIES):
            if self._score(now := await self._evaluator.evaluate(self._gain)):
                return
        self._drifted = now.correct
        change = "scores 0 now." if now.correct else f"fails now: {now.error}"
        raise EvaluatorFault(f"A program that had a score before {change}\n{_BLAMELESS}")

    def _is_due(self, job: Job, evaluation: Evaluation) -> bool:
        failed = evaluation.gate not in (None, Gate.VALIDATION)
        if job.purpose is not Purpose.FIRST:  # a verdict or a lead hangs on it
            return failed
        # An evaluator that swallows its errors gives every program one and the same score.
        score, last = self._score(evaluation), self._last_score
        is_usual = score == self._score(self._result) and self._gain is None
        stuck = score is not None and score == last and not is_usual
        self._last_score = score
        self._streak = self._streak + 1 if failed or stuck else 0
        if self._streak >= self._longest_streak:
            self._longest_streak = min(2 * self._longest_streak, _LONGEST_STREAK)
            return True
        if failed and self._checks < _FREE_CHECKS:
            return True
        one_s = self._checking_s / self._checks if self._checks else self._result.duration_s
        share = _FAILURE_SHARE if failed else _ROUTINE_SHARE
        return self._checking_s + max(one_s, 1e-3) <= share * self._working_s

    def _change(self, now: Evaluation) -> str | None:
        """Say how a result of the known program differs from its first, beyond noise."""
        if not now.correct:
            return None if now.gate is self._result.gate else f"fails now: {now.error}"
        before, after = self._score(self._result), self._score(now)
        if before is None:
            return None
        if after is None:
            return f'has no value for "{self._known.objective}" now.'
        swallowed = after == 0 and before % 1 != 0
        if same(before, after) or not (self._known.steady or swallowed):
            return None
        return f"scored {before:.15g} at the start, and scores {after:.15g} now."

    def _score(self, evaluation: Evaluation) -> float | None:
        return evaluation.metrics.get(self._known.objective or "") if evaluation.correct else None
