"""The second look that a program gets before it counts: grades, and repeats against noise."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from cladist.core.errors import OutOfCalls
from cladist.core.evaluation import Evaluation, Purpose
from cladist.core.experiment import Entry, Experiment
from cladist.core.models import Call
from cladist.core.scoring import derive, judge, objective_for
from cladist.core.settings import Settings
from cladist.engine.attempt import AttemptLog
from cladist.engine.budget import CallBudget
from cladist.engine.grading import grading_prompt, with_grades, with_reply
from cladist.engine.queue import LocalQueue
from cladist.store.experiment_store import ExperimentStore

_NOISY_REPEATS = 4


class Reviewer:
    def __init__(
        self, settings: Settings, records: ExperimentStore, queue: LocalQueue, budget: CallBudget
    ) -> None:
        self._settings = settings
        self._records = records
        self._queue = queue
        self._budget = budget

    async def review(self, number: int) -> None:
        """Settle a held program."""
        records, noise = self._records, None
        entry = await records.run(records.history.entry, number)
        if entry.evaluation is None:  # it has been made void
            return
        evaluation = await self._graded(entry, entry.evaluation)
        if await records.run(records.attempts.would_lead, evaluation):
            experiment = await records.run(records.experiment)
            evaluation, noise = await self._repeated(entry, evaluation, experiment)
        await records.run(records.attempts.settle, number, evaluation, noise)

    async def measure(
        self, entry: Entry, purpose: Purpose, seed: int, objective: str | None
    ) -> Evaluation:
        """Measure a program again."""
        evaluation = await self._queue.measure(entry.number, purpose, seed)
        if purpose is Purpose.AUDIT:
            return evaluation
        return self._judged(entry, purpose, evaluation, objective)

    async def revise(self, entry: Entry, objective: str | None) -> None:
        """Derive a counted program's result again, from all its measurements on visible inputs."""
        assert entry.evaluation is not None
        records, first, repeats = self._records, entry.evaluation, []
        for each in await records.run(records.history.measurements, entry.number):
            if each.purpose is Purpose.AUDIT and not each.evaluation.correct:
                return await records.run(records.attempts.revise, entry.number, each.evaluation, 0)
            judged = self._judged(entry, each.purpose, each.evaluation, objective)
            if each.purpose is Purpose.REPEAT:
                repeats.append(judged)
            elif each.purpose is Purpose.FIRST:
                first = replace(judged, insights=first.insights)
        if repeats and first.correct:
            result = _result(entry.number, first, repeats)
            await records.run(records.attempts.revise, entry.number, *result)
        return None

    def _judged(
        self, entry: Entry, purpose: Purpose, evaluation: Evaluation, objective: str | None
    ) -> Evaluation:
        """A program keeps its grades, which depend on its text alone."""
        assert entry.evaluation is not None
        evaluation = with_grades(evaluation, self._settings.rubrics, entry.evaluation.metrics)
        objective = objective_for(purpose, evaluation.metrics, objective)
        return judge(evaluation, objective, self._settings.evaluation.penalty)

    async def _graded(self, entry: Entry, evaluation: Evaluation) -> Evaluation:
        records, rubrics = self._records, self._settings.rubrics
        if not rubrics:
            return evaluation
        if entry.trial:  # trials are too many to grade, and change little
            parent = await records.run(records.history.entry, entry.plan.parent or 0)
            return with_grades(evaluation, rubrics, (parent.evaluation or evaluation).metrics)
        steps = await records.run(records.steps.of, entry.number)
        before = sum(not isinstance(step, Call) or step.purpose != "grading" for step in steps)
        grader = next(iter(self._settings.ensemble))
        ask, text = AttemptLog(self._budget, entry.number, grader, steps, before), ""
        with suppress(OutOfCalls):
            text = (await ask(grading_prompt(rubrics, entry.files), "grading")).text
        return with_reply(evaluation, rubrics, text)

    async def _repeated(
        self, entry: Entry, evaluation: Evaluation, experiment: Experiment
    ) -> tuple[Evaluation, float]:
        """Measure a would-be leader again: any program may be noisy, whatever the others are."""
        first = judge(evaluation, experiment.objective)
        entry, repeats = replace(entry, evaluation=first), []
        # Where scores are known to vary, or nothing is known yet, two can agree by chance.
        least = 1 if experiment.noise == 0 else 2
        for seed in range(1, _NOISY_REPEATS + 1):
            repeats.append(await self.measure(entry, Purpose.REPEAT, seed, experiment.objective))
            result, noise = _result(entry.number, first, repeats)
            if not result.correct or (seed >= least and not noise and repeats[-1].correct):
                break
        return result, noise


def _result(
    number: int, first: Evaluation, repeats: Sequence[Evaluation]
) -> tuple[Evaluation, float]:
    """A program that fails a repeat has failed. The initial one stays a parent all the same."""
    failed = next((each for each in repeats if not each.correct), None)
    if failed and number:
        return replace(failed, error=f"When it was run again: {failed.error}"), 0.0
    return derive(first, [each for each in repeats if each.correct])
