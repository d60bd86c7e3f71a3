"""Judges a repository's candidate: its commands first, and then whether the gain is a real one."""

import json
from collections.abc import Mapping
from dataclasses import replace

from cladist.core.evaluation import Evaluation, Gate, Insight, Job, Purpose
from cladist.core.scoring import failure
from cladist.core.settings.repository import SPEED
from cladist.core.task import Task
from cladist.evaluate import benchmark
from cladist.evaluate.behaviour.check import BehaviourCheck, Depth, Differs, Likeness
from cladist.evaluate.behaviour.remembering import discounted
from cladist.evaluate.behaviour.tidying import TIDIED
from cladist.evaluate.child.messages import TESTED_SEEDS
from cladist.evaluate.sanitizer import Sanitizer
from cladist.evaluate.workspaces import Workspaces
from cladist.source.editable import changed_files, objections

_OWN_SCORE = (
    "The benchmark gives its own score, so its answers are not compared with the original's."
)
_REMEMBERS = (
    "It remembers answers from one repetition of the benchmark to the next. Its score counts only "
    "what a first call gains, which is {:.3g} times."
)
_KEPT = 256


class RepositoryJudge:
    def __init__(self, task: Task, run: benchmark.Run, workspaces: Workspaces) -> None:
        assert task.checkout
        self._task, self._run, self._suite = task, run, task.checkout.manifest.suite
        self._behaviour, self._sanitizer = (
            BehaviourCheck(task, workspaces),
            Sanitizer(task.settings),
        )
        self._originals: dict[bool, Evaluation] = {}
        """The initial program's latest result, by whether it is a held-out one."""
        self._speed_ups: dict[int, float | None] = {}

    async def close(self) -> None:
        await self._behaviour.close()

    async def evaluate(self, job: Job) -> Evaluation:
        audited = job.purpose is Purpose.AUDIT
        job = replace(job, purpose=Purpose.REPEAT) if audited else job
        if objection := next(objections(self._task, job.files), None):
            return failure(Gate.VALIDATION, objection)
        is_original = not changed_files(self._task, job.files)
        if audited and is_original:
            return await self._survey(job)
        evaluation = await self._run(job)
        if evaluation.correct and is_original:
            self._originals[job.purpose is Purpose.HOLDOUT] = evaluation
        elif evaluation.correct:
            try:
                evaluation = await self._examined(job, evaluation, audited=audited)
            except Differs as error:
                text, clean = str(error), self._sanitizer
                insight = Insight("behaviour", clean.clean(text)[:4000])
                return failure(Gate.VERIFICATION, clean.line(text.partition("\n")[0]), insight)
        return benchmark.without_figures(evaluation)

    async def _survey(self, job: Job) -> Evaluation:
        """An audit of the initial program says what its children will be compared on."""
        if SPEED not in (await self._original(job)).metrics:
            return Evaluation(check=_OWN_SCORE)
        try:
            what = await self._behaviour.survey()
        except Differs as error:
            return failure(Gate.VERIFICATION, str(error))
        return Evaluation(check=what and f"Each program is compared with the original on: {what}.")

    async def _original(self, job: Job) -> Evaluation:
        if (held_out := job.purpose is Purpose.HOLDOUT) in self._originals:
            return self._originals[held_out]
        evaluation = await self._run(replace(job, files=self._task.files, seed=TESTED_SEEDS))
        return (
            self._originals.setdefault(held_out, evaluation) if evaluation.correct else evaluation
        )

    async def _examined(self, job: Job, evaluation: Evaluation, *, audited: bool) -> Evaluation:
        task, checks = self._task, []
        if trick := next(benchmark.tricks(task, job.files), None):
            raise Differs(trick)
        original = await self._original(job) if self._suite else evaluation
        if original.correct and (other := benchmark.other_workloads(original, evaluation)):
            raise Differs(other)
        if audited and self._suite:
            checks.append(await benchmark.audit_workloads(task, job, evaluation, self._run))
        elif audited:
            cheat, check = await benchmark.audit_score(task, job, evaluation, self._run)
            if cheat:
                return replace(failure(Gate.VERIFICATION, cheat), check=check)
            checks.append(check)
        found = await self._likeness(job, evaluation, audited=audited)
        if found.tidied:
            evaluation = replace(evaluation, artifacts={TIDIED: json.dumps(found.tidied).encode()})
        if found.speed_up and (before := (await self._original(job)).metrics.get(SPEED)):
            seconds = discounted(
                1 / (evaluation.metrics[SPEED] or before), 1 / before, found.speed_up
            )
            checks.append(_REMEMBERS.format(found.speed_up))
            evaluation = replace(evaluation, metrics={**evaluation.metrics, SPEED: 1 / seconds})
            evaluation = evaluation.with_insights(Insight("repetitions", checks[-1]))
        said = self._sanitizer.clean(" ".join([found.sentence, *checks]))
        return replace(evaluation, check=said) if audited else evaluation

    async def _likeness(self, job: Job, evaluation: Evaluation, *, audited: bool) -> Likeness:
        """A program that is about to lead is measured again, and then gets a closer look."""
        first, key = job.purpose is Purpose.FIRST, _key(job.files)
        if SPEED not in evaluation.metrics:
            tidied = await self._behaviour.tidy(job.files) if first else {}
            return Likeness(tidied=tidied, sentence=_OWN_SCORE)
        depth = Depth.BENCHMARK if first else Depth.TESTS if job.seed == 1 else Depth.SPEED
        if depth is Depth.SPEED and key in self._speed_ups and not audited:
            return Likeness(self._speed_ups[key])
        found = await self._behaviour.check(job.files, Depth.FRESH if audited else depth)
        if len(self._speed_ups) >= _KEPT:
            del self._speed_ups[next(iter(self._speed_ups))]
        found.speed_up = self._speed_ups[key] = self._speed_ups.get(key) or found.speed_up
        return found


def _key(files: Mapping[str, str]) -> int:
    return hash(frozenset(files.items()))
