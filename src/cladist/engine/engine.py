"""The loop: read what has happened, tell the strategy, and start what the limits allow.

The store is the truth. The engine keeps nothing that it cannot rebuild from there, so starting,
resuming and taking over from a dead owner are all the same thing.
"""

import asyncio
import time
from collections.abc import Coroutine
from dataclasses import replace
from random import Random

from cladist.core.attempts import AGENT, CALLER, INITIAL, Advice, Capacity, Plan, Proposal, Rejected
from cladist.core.constructions import POLISH, RERUN
from cladist.core.errors import ModelOutage, ModelRefused, OutOfCalls
from cladist.core.experiment import Experiment, Phase, State, Stop
from cladist.engine.attempt import RunningAttempt, Surroundings
from cladist.engine.budget import REMEMBERED_SIZES, CallBudget
from cladist.engine.conclusion import conclude
from cladist.engine.confirm import Unmeasurable
from cladist.engine.control import HANDED_OVER, INTERRUPTED, Control, Halted
from cladist.engine.limits import CallDelays, Limits, Streak
from cladist.engine.parts import Parts
from cladist.engine.queue import LocalQueue
from cladist.engine.review import Reviewer
from cladist.engine.tool_support import ToolSupport
from cladist.engine.trials import Trials
from cladist.search.replay import InitialFirst
from cladist.store.attempts import Unfinished
from cladist.store.experiment_store import ExperimentStore

_POLL_S = 0.5
_TICK_S = 1.0
_MOST_COUNTED = 5
"""One fruitless attempt counts as no more refused replies than this, however long it was."""
_NOTHING_NEW = Rejected("duplicate", "The agent evaluated no version that is new.")


class Engine:
    """Runs one experiment, which the caller has claimed, until it stops."""

    def __init__(
        self,
        records: ExperimentStore,
        experiment: Experiment,
        parts: Parts,
        control: Control,
        workers: int = 1,
    ) -> None:
        """Its ``workers`` draw from ``self.queue``, and a server's straight from the store."""
        self.queue = LocalQueue(records, control)
        self._records = records
        self._parts = parts
        self._control = control
        self._policy = experiment.policy
        self._settings = settings = parts.task.settings
        self._strategy = InitialFirst(parts.strategy)
        self._trials = trials = parts.supplied.trials
        if trials:
            self.queue.changed = trials.changed
        self._limits = Limits(settings, experiment.policy, workers, parts.idle_s, bool(trials))
        self._budget = CallBudget(
            settings, experiment, parts.models, records, control, parts.cap_usd
        )
        self._reviewer = Reviewer(settings, records, self.queue, self._budget)
        watcher = control.watcher
        self._around = Surroundings(
            settings, records, self.queue, self._budget, parts.models, watcher, experiment.policy
        )
        self._tools = ToolSupport(settings.search, parts.models, watcher.notice)
        self._streak, self._delays = Streak(), CallDelays()
        self._at_start = self._experiment = experiment
        self._started = self._ticked = time.monotonic()
        self._observed = 0
        self._attempts = 0
        self._unfinished: dict[int, Unfinished] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._parked: set[int] = set()

    async def run(self) -> None:
        records = self._records
        records.wait_out_absences(self._control.watcher.notice)
        try:
            self._budget.remember(await records.run(records.steps.recent_sizes, REMEMBERED_SIZES))
            if self._experiment.state is not State.RUNNING:
                await self._confirm(HANDED_OVER)
                return
            stop = await self._search()
            self._end_trials()
            if self._policy.remeasures and stop.state in (State.COMPLETED, State.PAUSED):
                stop = await self._confirm(stop)
            await self._save(stop)
        except Exception as error:  # the replies in flight are paid for all the same
            self._control.leave(Stop(State.PAUSED, "fault", str(error)))
            self.queue.close()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)
            raise
        finally:
            self._end_trials()
            self.queue.close()
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _search(self) -> Stop:
        control = self._control
        while True:
            asks = len(self._trials.asks) if self._trials else 0  # later ones may know more than we
            await self._catch_up()
            if stop := self._limits.reached(self._experiment, self._elapsed_s()):
                control.halt(stop)
            if control.stop and not self._policy.finishes_work:
                await self._save(control.stop)  # the API's clients need not wait for our calls
            self._pick_up(Phase.HELD, Phase.GENERATING)
            if not (await self._serve_trials(asks) and await self._start_plans()):
                continue
            if not (self._tasks or self._awaits_evaluations() or self._awaits_trials()):
                return control.stop or self._limits.spent(self._experiment, self._budget)
            await control.sleep(_POLL_S)

    async def _confirm(self, stop: Stop) -> Stop:
        """Have the verdict made, and return how the run ends."""
        control, records = self._control, self._records
        if self._experiment.confirmation or control.interrupted or control.leaving:
            return stop
        parts = self.queue, self._reviewer, control.watcher
        verdict = asyncio.create_task(conclude(self._parts.task, self._experiment, records, *parts))
        verdict.add_done_callback(lambda _: control.wake())
        try:
            while not (verdict.done() or control.interrupted or control.leaving):
                await control.sleep(_POLL_S)
                await self._catch_up()
                self._pick_up(Phase.HELD)
            if verdict.done():
                verdict.result()
                return stop
        except Unmeasurable as error:
            cure = "Mend that, and confirm the gain with: ae experiment resume"
            return Stop(State.PAUSED, "unmeasured", f"{error}\n{cure} {self._experiment.nickname}")
        except Halted:
            pass
        finally:
            verdict.cancel()
        if idle := self._limits.idle(self._experiment, records.scope.clock()):
            await records.run(records.save_confirmation, None)
            return idle
        return INTERRUPTED if control.interrupted else HANDED_OVER

    async def _catch_up(self) -> None:
        """Forget finished tasks, and read the news, which is then sure to show what they stored."""
        records, control = self._records, self._control
        for number, task in list(self._tasks.items()):
            if task.done():
                del self._tasks[number]
                task.result()
        if time.monotonic() - self._ticked > _TICK_S:
            self._ticked = time.monotonic()
            await records.run(records.tick)
        if waiting := control.waiting:
            control.waiting = None
            await records.run(records.save_waiting, waiting)
        await self._read_news()
        if not self._still_ours():
            control.leave(HANDED_OVER)
        elif idle := self._limits.idle(self._experiment, records.scope.clock()):
            control.leave(idle)
        if control.leaving or (control.stop and control.stop.state is State.FAILED):
            self.queue.close()
        self.queue.changed.fire()

    async def _read_news(self) -> None:
        records = self._records
        while True:
            news = await records.run(records.attempts.news, self._observed)
            for plan, outcome in news.outcomes:
                if self._settings.serial:
                    outcome = replace(outcome, model_s=0.0, evaluation_s=0.0)
                self._strategy.observe(plan, outcome)
                self._tools.observe(plan, outcome)
            self._observed, self._experiment = news.upto, news.experiment
            progress = self._limits.progress(news.experiment, self._elapsed_s())
            self._control.watcher.update(news.experiment, news.outcomes, progress)
            if news.upto == news.experiment.sequence:
                break
        self._unfinished, self._attempts = news.unfinished, news.experiment.attempts

    def _still_ours(self) -> bool:
        """Tell whether the experiment has run without a break since we started."""
        now, then = self._experiment, self._at_start
        active = now.state is State.RUNNING if then.state is State.RUNNING else now.confirming
        return active and now.resumed_at == then.resumed_at

    def _elapsed_s(self) -> float:
        if self._policy.counts_whole_life:
            return self._at_start.elapsed_s + time.monotonic() - self._started
        return self._records.scope.clock() - (self._at_start.resumed_at or 0)

    def _pick_up(self, *phases: Phase) -> None:
        """Review held programs, and go on with plans that an earlier run left unfinished."""
        self._count_gradings()
        for number, attempt in self._unfinished.items():
            if attempt.phase not in phases or number in self._tasks or number in self._parked:
                continue
            if attempt.phase is Phase.HELD:
                self._spawn(number, self._reviewer.review(number))
            else:
                self._spawn(number, self._generate(number, attempt, resumed=True))

    def _count_gradings(self) -> None:
        if self._settings.rubrics:
            self._budget.gradings = sum(not each.trial for each in self._under_way())

    def _under_way(self) -> list[Unfinished]:
        return [each for number, each in self._unfinished.items() if number not in self._parked]

    async def _start_plans(self) -> bool:
        """Start all that the limits allow. Return False if the news turned out to be stale."""
        while not self._control.stop and (plan := self._select()):
            number = self._attempts
            if (attempt := await self._begin(number, plan)) is None:
                return False
            self._spawn(number, self._generate(number, attempt))
        return True

    async def _serve_trials(self, asks: int) -> bool:
        """Take what the user's loop has told, and give it plans. Return False on stale news."""
        trials, records = self._trials, self._records
        if trials is None:
            return True
        while trials.tells and self._takes_programs():
            told, number = trials.tells[0], self._attempts
            if (attempt := await self._begin(number, told.plan)) is None:
                return False
            self._budget.promised.discard(number)
            result = await self._record(number, attempt, told.result, 0)
            if not trials.tells.popleft().stored.done():
                told.stored.set_result((number, result))
            if isinstance(result, Rejected):
                del self._unfinished[number]
                return False
            self._unfinished[number] = replace(attempt, phase=Phase.EVALUATING)
        if not self._takes_programs():
            trials.refuse_all()
        for _ in range(0 if self._awaits_initial() else min(asks, len(trials.asks))):
            plan = self._select_for_caller(trials)
            brief = await records.run(records.history.brief, plan, self._experiment)
            trials.untold.append(plan)
            trials.asked += 1
            if not (asked := trials.asks.popleft()).done():
                asked.set_result(brief)
        return True

    def _takes_programs(self) -> bool:
        fits = self._limits.program_fits(self._experiment, self._under_way())
        return fits and not self._control.stop

    def _awaits_trials(self) -> bool:
        return bool(self._trials and self._trials.is_open and self._takes_programs())

    def _end_trials(self) -> None:
        if self._trials:
            self._trials.is_open = False
            self._trials.refuse_all()

    def _select_for_caller(self, trials: Trials) -> Plan:
        pending = [*(each.plan for each in self._under_way()), *trials.untold]
        progress = self._limits.progress(self._experiment, self._elapsed_s())
        capacity = Capacity(True, False, pending, progress, models=[CALLER])
        rng = self._rng(self._attempts, f"ask {trials.asked}")
        # A strategy that waits for trials that may never be told must not hold the loop up.
        leader = Plan("edit", self._experiment.leader or 0, model=CALLER)
        return self._strategy.select(rng, capacity) or leader

    def _awaits_initial(self) -> bool:
        return any(each.plan.proposer == INITIAL for each in self._unfinished.values())

    def _select(self) -> Plan | None:
        if self._awaits_initial():
            return None
        elapsed_s = 0.0 if self._settings.serial else self._elapsed_s()
        delayed = self._delays.taken(self._unfinished)
        capacity = self._limits.capacity(
            self._experiment, self._under_way(), self._budget, elapsed_s, delayed
        )
        can_rerun = capacity.has_room and self._parts.task.constructs
        if not (capacity.can_call or capacity.can_mutate or can_rerun):
            return None
        capacity = replace(capacity, tool_users=self._tools.users())
        return self._strategy.select(self._rng(self._attempts, "select"), capacity)

    async def _begin(self, number: int, plan: Plan) -> Unfinished | None:
        """Store a plan, unless the experiment has changed meanwhile."""
        records, trial = self._records, plan.model is None and self._limits.has_trials
        if plan.model is not None:
            self._budget.promised.add(number)
        if not await records.run(records.attempts.reserve, number, plan, trial=trial):
            self._budget.promised.discard(number)
            return None
        self._attempts += 1
        self._unfinished[number] = attempt = Unfinished(plan, Phase.GENERATING, trial)
        self._count_gradings()
        return attempt

    def _rng(self, number: int, use: str) -> Random:
        return Random(f"{self._settings.seed}:{number}:{use}")

    def _awaits_evaluations(self) -> bool:
        stop = self._control.stop
        if stop and (not self._policy.finishes_work or stop.state is State.FAILED):
            return False
        return not self._control.leaving and bool(self._under_way())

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
            self._budget.promised.discard(number)
        self._parked.add(number)

    async def _generate(self, number: int, attempt: Unfinished, *, resumed: bool = False) -> None:
        records, plan = self._records, attempt.plan
        stored = await records.run(records.steps.of, number) if resumed else []
        if resumed and not stored and not self._may_restart(attempt):
            raise Halted
        log = RunningAttempt(self._around, number, attempt, stored)
        brief = await records.run(records.history.brief, plan, self._experiment)
        proposer, started = self._parts.proposers[plan.proposer], time.monotonic()
        try:
            result = await proposer.propose(brief, log, self._rng(number, "propose"))
        finally:
            if plan.proposer == AGENT:
                self._control.watcher.activity(number, None)
        if log.made_programs:
            self._streak.reset(by_model=True)
        replies = min(log.replies, _MOST_COUNTED)
        result = await self._record(number, attempt, result, replies)
        is_idle = plan.proposer == AGENT and isinstance(result, Advice) and not log.made_programs
        if is_idle and (stop := self._streak.refused(_NOTHING_NEW, replies)):
            self._control.halt(stop)
        if isinstance(result, Proposal) and plan.model is not None:
            self._delays.keep(number, call_s=time.monotonic() - started)

    async def _record(
        self, number: int, attempt: Unfinished, result: Proposal | Rejected | Advice, replies: int
    ) -> Proposal | Rejected | Advice:
        """Store what came of a plan, and queue its program."""
        records, settings = self._records, self._settings
        result = await records.run(
            records.attempts.record,
            number,
            result,
            trial=attempt.trial,
            loose=settings.search.near_duplicates,
            carry=settings.evaluation.carry,
            again=attempt.plan.proposer in (RERUN, POLISH),
        )
        if isinstance(result, Proposal):
            self._streak.reset(by_model=attempt.plan.model is not None)
            self.queue.offer()
        elif isinstance(result, Rejected) and (stop := self._streak.refused(result, replies)):
            self._control.halt(stop)
        return result

    def _may_restart(self, attempt: Unfinished) -> bool:
        """Tell whether a plan of an earlier run still fits the settings, which may have changed."""
        max_programs = self._settings.budget.max_programs
        if attempt.plan.proposer not in self._parts.proposers:
            return False
        return attempt.trial or max_programs is None or self._experiment.programs < max_programs

    async def _save(self, stop: Stop) -> None:
        if stop.state is not State.RUNNING and self._still_ours():
            await self._records.run(self._records.end_run, stop, self._at_start.resumed_at)
