"""The second look that a program gets before it counts: grades, and repeats against noise."""

from contextlib import suppress
from dataclasses import replace

from cladist.core.errors import OutOfCalls
from cladist.core.evaluation import Evaluation, Purpose
from cladist.core.experiment import Entry, Experiment
from cladist.core.scoring import judge, objective_for
from cladist.core.settings import Settings
from cladist.engine import noise
from cladist.engine.grading import grading_prompt, with_grades, with_reply
from cladist.engine.purse import Caller, Purse
from cladist.engine.queue import LocalQueue
from cladist.store.experiment_store import ExperimentStore

_STEADY_REPEATS = 2
_NOISY_REPEATS = 4


class Reviewer:
    def __init__(
        self, settings: Settings, records: ExperimentStore, queue: LocalQueue, purse: Purse
    ) -> None:
        self._settings = settings
        self._records = records
        self._queue = queue
        self._purse = purse

    async def review(self, number: int) -> None:
        """Settle a held program."""
        records = self._records
        entry = await records.run(records.history.entry, number)
        assert entry.evaluation is not None
        evaluation = await self._graded(entry, entry.evaluation)
        experiment = await records.run(records.experiment)
        if experiment.noise != 0 and await records.run(records.attempts.would_lead, evaluation):
            evaluation = await self._repeated(replace(entry, evaluation=evaluation), experiment)
        await records.run(records.attempts.settle, number, evaluation)

    async def measure(
        self, entry: Entry, purpose: Purpose, seed: int, objective: str | None
    ) -> Evaluation:
        """Measure a program again. It keeps its grades, which depend on its text alone."""
        assert entry.evaluation is not None
        evaluation = await self._queue.measure(entry.number, purpose, seed)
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
        calls = await records.run(records.calls.of, entry.number)
        stored = [call for call in calls if call.purpose == "grading"]
        ask = Caller(self._purse, entry.number, next(iter(self._settings.ensemble)), stored)
        text = ""
        with suppress(OutOfCalls):
            text = (await ask(grading_prompt(rubrics, entry.files), "grading")).text
        return with_reply(evaluation, rubrics, text)

    async def _repeated(self, entry: Entry, experiment: Experiment) -> Evaluation:
        """Measure a would-be leader again. The first program to get here shows the noise."""
        assert entry.evaluation is not None
        first = judge(entry.evaluation, experiment.objective)
        repeats: list[Evaluation] = []
        for seed in range(1, _NOISY_REPEATS + 1):
            repeat = await self.measure(entry, Purpose.REPEAT, seed, experiment.objective)
            if repeat.correct:
                repeats.append(repeat)
            elif entry.number:  # the initial program stays a parent, even if it is flaky
                return replace(repeat, error=f"When it was run again: {repeat.error}")
            scores = [each.score for each in (first, *repeats) if each.score is not None]
            if seed == _STEADY_REPEATS and noise.same(*scores):
                break
        if experiment.noise is None and repeats:
            await self._records.run(self._records.save_noise, noise.spread(scores))
        if noise.same(*scores):
            return first
        # The first score got the program noticed, so it is biased upwards and is left out.
        return replace(first, metrics=noise.average(repeats).metrics)
