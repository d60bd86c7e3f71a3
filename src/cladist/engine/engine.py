"""The loop: read what has happened, tell the strategy, and start what the limits allow.

The store is the truth. The engine keeps nothing that it cannot rebuild from there, so starting,
resuming and taking over from a dead owner are all the same thing.
"""

import asyncio
import time
from collections.abc import Coroutine
from dataclasses import replace
from itertools import count
from random import Random

from cladist.core.attempts import INITIAL, Plan, Proposal, Rejected
from cladist.core.errors import ModelOutage, ModelRefused, OutOfCalls
from cladist.core.evaluation import Evaluation, Purpose
from cladist.core.experiment import Entry, Experiment, Phase, State, Stop
from cladist.engine.confirm import TOP_FINALISTS, Jury, choose_finalists
from cladist.engine.control import HANDED_OVER, INTERRUPTED, Control, Halted
from cladist.engine.limits import Limits, Seats, Streak
from cladist.engine.parts import Parts
from cladist.engine.purse import Caller, Purse
from cladist.engine.queue import LocalQueue
from cladist.engine.review import Reviewer
from cladist.engine.trim import Trimmer
from cladist.store.attempts import Unfinished
from cladist.store.experiment_store import ExperimentStore

_POLL_S = 0.5
_TICK_S = 5.0
_SEEDS_PER_VERDICT = 100


class Engine:
    """Runs one RUNNING experiment, which the caller has claimed, until it stops."""

    def __init__(
        self,
        records: ExperimentStore,
        experiment: Experiment,
        parts: Parts,
        control: Control,
        *,
        workers: int | None = None,
        has_holdout: bool = False,
    ) -> None:
        """``workers`` evaluations draw from ``self.queue``. With None, the API's clients do."""
        self.queue = LocalQueue(records, control)
        self._records = records
        self._parts = parts
        self._control = control
        self._has_holdout = has_holdout
        self._settings = settings = parts.task.settings
        self._limits = Limits(settings, workers)
        self._purse = Purse(settings.budget, experiment, parts.models, records, control)
        self._reviewer = Reviewer(settings, records, self.queue, self._purse)
        self._streak, self._seats = Streak(), Seats()
        self._at_start = self._experiment = experiment
        self._started = self._ticked = time.monotonic()
        self._observed = 0
        self._attempts = 0
        self._unfinished: dict[int, Unfinished] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._parked: set[int] = set()

    async def run(self) -> None:
        try:
            stop = await self._search()
            if self._limits.workers and stop.state in (State.COMPLETED, State.PAUSED):
                stop = await self._confirm(stop)
            await self._save(stop)
        finally:
            self.queue.close()
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _search(self) -> Stop:
        control = self._control
        while True:
            self._reap()
            await self._read_news()
            if stop := self._limits.reached(self._experiment, self._elapsed_s()):
                control.halt(stop)
            if control.stop and self._limits.workers is None:
                await self._save(control.stop)  # the API's clients need not wait for our calls
            self._pick_up()
            if not await self._start_plans():
                continue
            if not self._tasks and not self._awaits_evaluations():
                return control.stop or self._limits.spent(self._experiment, self._purse)
            await control.sleep(_POLL_S)

    def _reap(self) -> None:
        """Forget finished tasks. The next news is then sure to show what they stored."""
        for number, task in list(self._tasks.items()):
            if task.done():
                del self._tasks[number]
                task.result()

    async def _read_news(self) -> None:
        records = self._records
        if time.monotonic() - self._ticked > _TICK_S:
            self._ticked = time.monotonic()
            await records.run(records.tick)
        while True:
            news = await records.run(records.attempts.news, self._observed)
            for plan, outcome in news.outcomes:
                if self._settings.serial:
                    outcome = replace(outcome, model_s=0.0, evaluation_s=0.0)
                self._parts.strategy.observe(plan, outcome)
            self._observed += len(news.outcomes)
            self._experiment = experiment = news.experiment
            progress = self._limits.progress(experiment, self._elapsed_s())
            self._control.watcher.update(experiment, news.outcomes, progress)
            if self._observed == experiment.sequence:
                break
        self._unfinished, self._attempts = news.unfinished, experiment.attempts
        if not self._still_ours():
            self._control.halt(HANDED_OVER)
            self.queue.close()

    def _still_ours(self) -> bool:
        """Tell whether the experiment has run without a break since we started."""
        now = self._experiment
        return now.state is State.RUNNING and now.resumed_at == self._at_start.resumed_at

    def _elapsed_s(self) -> float:
        if self._limits.workers is None:  # the API restarts this clock on every resume
            return self._records.scope.clock() - (self._at_start.resumed_at or 0)
        return self._at_start.elapsed_s + time.monotonic() - self._started

    def _pick_up(self) -> None:
        """Review held programs, and go on with plans that an earlier run left unfinished."""
        self._count_gradings()
        for number, attempt in self._unfinished.items():
            if number in self._tasks or number in self._parked:
                continue
            if attempt.phase is Phase.HELD:
                self._spawn(number, self._reviewer.review(number))
            elif attempt.phase is Phase.GENERATING:
                self._spawn(number, self._generate(number, attempt, resumed=True))

    def _count_gradings(self) -> None:
        if self._settings.rubrics:
            self._purse.gradings = sum(not each.trial for each in self._under_way())

    def _under_way(self) -> list[Unfinished]:
        return [each for number, each in self._unfinished.items() if number not in self._parked]

    async def _start_plans(self) -> bool:
        """Start all that the limits allow. Return False if the news turned out to be stale."""
        records = self._records
        while not self._control.stop and (plan := self._select()):
            number = self._attempts
            attempt = Unfinished(plan, Phase.GENERATING, self._is_trial(plan))
            if plan.model is not None:
                self._purse.promised.add(number)
            if not await records.run(records.attempts.reserve, number, plan, trial=attempt.trial):
                self._purse.promised.discard(number)
                return False
            self._attempts += 1
            self._unfinished[number] = attempt
            self._count_gradings()
            self._spawn(number, self._generate(number, attempt))
        return True

    def _select(self) -> Plan | None:
        if any(each.plan.proposer == INITIAL for each in self._unfinished.values()):
            return None
        elapsed_s = 0.0 if self._settings.serial else self._elapsed_s()
        seats = self._seats.taken(self._unfinished)
        capacity = self._limits.capacity(
            self._experiment, self._under_way(), self._purse, elapsed_s, seats
        )
        if not (capacity.can_call or capacity.can_mutate):
            return None
        return self._parts.strategy.select(self._rng(self._attempts, "select"), capacity)

    def _is_trial(self, plan: Plan) -> bool:
        return plan.model is None and self._limits.has_trials

    def _rng(self, number: int, use: str) -> Random:
        return Random(f"{self._settings.seed}:{number}:{use}")

    def _awaits_evaluations(self) -> bool:
        stop = self._control.stop
        if stop and (self._limits.workers is None or stop.state is State.FAILED):
            return False
        return self._still_ours() and bool(self._under_way())

    def _spawn(self, number: int, work: Coroutine[None, None, None]) -> None:
        task = self._tasks[number] = asyncio.create_task(self._guard(number, work))
        task.add_done_callback(lambda _: work.close())  # it may be cancelled before it begins
        task.add_done_callback(lambda _: self._control.wake())

    async def _guard(self, number: int, work: Coroutine[None, None, None]) -> None:
        """Leave work that cannot go on for the next resume. An outage is not a bad candidate."""
        try:
            await work
            return
        except ModelRefused as error:
            self._control.halt(Stop(State.FAILED, "model_refused", str(error)))
        except ModelOutage as error:
            self._control.halt(Stop(State.PAUSED, "outage", str(error)))
        except (Halted, OutOfCalls):
            pass
        finally:
            self._purse.promised.discard(number)
        self._parked.add(number)

    async def _generate(self, number: int, attempt: Unfinished, *, resumed: bool = False) -> None:
        records, plan, settings = self._records, attempt.plan, self._settings
        stored = await records.run(records.calls.of, number) if resumed else []
        if resumed and not stored and not self._may_restart(attempt):
            raise Halted
        ask = Caller(self._purse, number, self._model_for(plan), stored)
        brief = await records.run(records.history.brief, plan, self._experiment)
        proposer, started = self._parts.proposers[plan.proposer], time.monotonic()
        result = await records.run(
            records.attempts.record,
            number,
            await proposer.propose(brief, ask, self._rng(number, "propose")),
            trial=attempt.trial,
            loose=settings.search.near_duplicates,
            carry=settings.evaluation.carry,
        )
        if isinstance(result, Proposal):
            self._streak.reset(by_model=plan.model is not None)
            if plan.model is not None:
                self._seats.keep(number, call_s=time.monotonic() - started)
            self.queue.offer()
        elif isinstance(result, Rejected) and (stop := self._streak.refused(result, ask.replies)):
            self._control.halt(stop)

    def _may_restart(self, attempt: Unfinished) -> bool:
        """Tell whether a plan of an earlier run still fits the settings, which may have changed."""
        max_programs = self._settings.budget.max_programs
        return attempt.trial or max_programs is None or self._experiment.programs < max_programs

    def _model_for(self, plan: Plan) -> str | None:
        """Return the plan's model, or its stand-in if the ensemble changed on resuming."""
        models = self._parts.models
        return plan.model if plan.model in models else next(iter(models), None)

    async def _confirm(self, stop: Stop) -> Stop:
        records, experiment = self._records, self._experiment
        if experiment.verdict != "unconfirmed" or self._control.interrupted:
            return stop
        self._control.watcher.notice("Measuring the best programs again, to confirm the gain.")
        top = await records.run(records.history.top, TOP_FINALISTS)
        finalists = choose_finalists(top, await records.run(records.history.leaders))
        jury = Jury(
            await records.run(records.history.entry, 0),
            self._measure,
            count(experiment.sequence * _SEEDS_PER_VERDICT),
            held_out=self._has_holdout,
            steady=experiment.noise == 0,
        )
        try:
            confirmation = await jury.confirm(finalists)
            if self._parts.task.checkout and confirmation.winner:
                self._control.watcher.notice("Trimming the winner to the edits that matter.")
                confirmation = await Trimmer(records, jury, self._attend).improve(confirmation)
        except Halted:
            return INTERRUPTED
        await records.run(records.save_confirmation, confirmation)
        return stop

    async def _attend(self, number: int) -> None:
        """Take a program that was added after the search one step towards its outcome."""
        self.queue.offer()
        await self._control.sleep(_POLL_S)
        await self._read_news()
        if self._control.interrupted or not self._still_ours():
            raise Halted
        if number in self._unfinished and self._unfinished[number].phase is Phase.HELD:
            await self._reviewer.review(number)

    async def _measure(self, entry: Entry, purpose: Purpose, seed: int) -> Evaluation:
        if self._control.interrupted:
            raise Halted
        return await self._reviewer.measure(entry, purpose, seed, self._experiment.objective)

    async def _save(self, stop: Stop) -> None:
        if stop.state is not State.RUNNING and self._still_ours():
            await self._records.run(self._records.end_run, stop, self._at_start.resumed_at)
