"""Evaluates a server's candidates on this machine."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from cladist.client.bodies import files_of
from cladist.client.catalog import RemoteCatalog
from cladist.client.connection import Away, ServerConnection
from cladist.client.patience import Patience
from cladist.client.queue import RemoteQueue
from cladist.core.errors import CladistError, InputError, NotFound, WrongState
from cladist.core.evaluation import Evaluation, Job, Lease, Purpose
from cladist.core.experiment import LOCAL_SESSION, State
from cladist.core.policy import FULL
from cladist.core.protocols import Evaluator
from cladist.core.scoring import judge
from cladist.core.statistics import same
from cladist.core.task import Task
from cladist.core.together import wait
from cladist.engine.control import Control
from cladist.report.words import counted, number
from cladist.runner.initial import first_evaluation, open_evaluator
from cladist.runner.prepare import change_since
from cladist.wire.resources import Json
from cladist.wire.runs import EvaluatorFacts
from cladist.worker.backend import Backend
from cladist.worker.canary import Canary
from cladist.worker.commands import WithCommands
from cladist.worker.loop import work

GOOGLE_METRIC = "score"
"""What Google's command calls every experiment's objective."""

_SEED_POLL_S = 1.0


@dataclass
class WorkerCounts:
    """What this machine has evaluated, under the names that Google's command gives it."""

    total_evaluated: int = 0
    total_succeeded: int = 0
    total_failed: int = 0
    best_score: float | None = None
    best_program: str | None = None

    def add(self, program: str, judged: Evaluation) -> None:
        self.total_evaluated += 1
        self.total_succeeded += judged.correct
        self.total_failed += not judged.correct
        score = judged.score if judged.correct else None
        if score is not None and (self.best_score is None or score > self.best_score):
            self.best_score, self.best_program = score, program

    def __str__(self) -> str:
        counts = f"{counted(self.total_evaluated, 'program')} here, {self.total_failed:,} failed"
        return f"Evaluated {counts}; the best scored {number(self.best_score)}."


@dataclass(frozen=True, slots=True)
class RemoteWorker:
    """A worker's time on one experiment."""

    server: ServerConnection
    control: Control
    wait_while_paused: bool = True
    """A run's own worker leaves instead, and lets the run say why it ended."""
    limit: int | None = None
    on_progress: Callable[[WorkerCounts], None] = lambda _: None

    async def join(
        self, reference: str, task: Task, *, early: bool = False, confirm: bool = False
    ) -> WorkerCounts:
        """Work on an experiment, once the task's evaluator has scored its initial program.

        A worker that is ``early`` waits for the server and the experiment to be there.
        """
        catalog = RemoteCatalog(self.server)
        experiment = await self._once_there(reference) if early else catalog.experiment(reference)
        if experiment is None:
            return WorkerCounts()
        if experiment["name"].startswith(f"{LOCAL_SESSION}/"):
            raise WrongState(f"{reference} is a local run, which evaluates its own candidates.")
        if confirm:
            catalog.amend(experiment["id"])  # a token that cannot store a verdict fails now
        seed = await self._seed(experiment)
        if seed is None:
            return WorkerCounts()
        wanted = seed["evaluation"]["scores"]["scores"][0]["metric"]
        if wanted != GOOGLE_METRIC:
            objective = task.settings.objective or wanted
            settings = task.settings.updated({"objective": objective}, "the experiment")
            task = task.with_settings(settings)
        seeded = task.model_copy(update={"files": files_of(seed)})
        notice = self.control.watcher.notice
        async with open_evaluator(task if task.files else seeded, notice) as backend:
            first = await first_evaluation(seeded, backend)
            own = task.choose_objective(first.metrics)
            if wanted not in (own, GOOGLE_METRIC):
                raise InputError(
                    f'{reference} maximises "{wanted}", and this task "{own}". '
                    f"Check the task, or add --objective {wanted}"
                )
            if experiment["policy"] != FULL.name:
                self._compare(seed, judge(first, own))
            elif change := await change_since(experiment, seed, seeded, backend, first):
                raise InputError(f"{change}\nThis copy of the task differs. Check it, and --param.")
            renamed = _Renamed(backend, task)
            known = Job(seeded.files, objective=wanted)
            evaluator = WithCommands(renamed, backend, task.settings.evaluation.timeout)
            canary = Canary(evaluator, known, renamed.renamed(first, wanted))
            tally = await self.evaluate(experiment, backend, canary)
            if confirm and not self.control.stopping.is_set():
                await self._confirm(experiment, backend, canary)
            return tally

    async def evaluate(self, experiment: Json, backend: Backend, canary: Canary) -> WorkerCounts:
        """Evaluate until the experiment ends, or until the control says to stop."""
        tally, notice, control = WorkerCounts(), self.control.watcher.notice, self.control

        def count(lease: Lease, evaluation: Evaluation) -> None:
            if lease.job.purpose is Purpose.FIRST:
                name = f"{experiment['nickname']}-{lease.program}"
                tally.add(name, judge(evaluation, lease.job.objective))
                notice(str(tally))
                self.on_progress(tally)

        notice(
            f"Evaluating {experiment['nickname']} for {self.server.url}: "
            f"{counted(backend.workers, 'worker')}, {backend.sandbox} sandbox."
        )
        async with RemoteQueue(
            self.server,
            experiment,
            control.stopping,
            notice,
            wait_while_paused=self.wait_while_paused,
            limit=self.limit,
            on_result=count,
        ) as queue:
            await work(queue, canary, backend.workers, hurry=lambda: control.interrupted)
        if queue.state is State.FAILED and self.wait_while_paused:
            raise CladistError(f"{experiment['nickname']} has FAILED. {queue.why}\n{tally}")
        return tally

    async def _once_there(self, reference: str) -> Json | None:
        catalog, notice = RemoteCatalog(self.server), self.control.watcher.notice
        patience, stopping = Patience(notice), self.control.stopping
        while not stopping.is_set():
            try:
                return await patience.call(catalog.experiment, reference, give_up=stopping)
            except NotFound:
                notice(f"Waiting for {reference} to be created.")
                await wait(stopping, _SEED_POLL_S)
            except Away:  # told to stop while the server was away
                break
        return None

    async def _confirm(self, experiment: Json, backend: Backend, canary: Canary) -> None:
        """Have the server confirm the winner, and measure for it."""
        catalog, patience = RemoteCatalog(self.server), Patience(self.control.watcher.notice)
        ask = partial(catalog.amend, experiment["id"], confirm=evaluator_of(backend).plain())
        found = await patience.call(ask, give_up=self.control.stopping)
        if found["summary"]["verdict"] == "unconfirmed":
            self.control.watcher.notice("Measuring the best programs again, to confirm the gain.")
            await replace(self, limit=None).evaluate(experiment, backend, canary)

    async def _seed(self, experiment: Json) -> Json | None:
        catalog, notice = RemoteCatalog(self.server), self.control.watcher.notice
        patience, stopping = Patience(notice), self.control.stopping
        while "initialAlphaEvolveProgram" not in experiment:
            notice(f"Waiting for {experiment['nickname']} to be started.")
            await wait(stopping, _SEED_POLL_S)
            if stopping.is_set():
                return None
            experiment = await patience.call(catalog.experiment, experiment["id"], give_up=stopping)
        name = experiment["initialAlphaEvolveProgram"]
        return await patience.call(catalog.program, name, give_up=stopping)

    def _compare(self, seed: Json, here: Evaluation) -> None:
        """Warn and no more, since noise, another machine or a placeholder also explain it."""
        if not seed["gate"] and here.score is not None and not same(seed["score"], here.score):
            self.control.watcher.notice(
                f"WARNING: the initial program scores {number(here.score)} here, and "
                f"{number(seed['score'])} on the server. Check the task and its --param."
            )


def evaluator_of(backend: Backend, *, isolates: bool = False) -> EvaluatorFacts:
    return EvaluatorFacts(
        sandbox=backend.sandbox, has_holdout=backend.has_holdout, isolates=isolates
    )


@dataclass(frozen=True, slots=True)
class _Renamed:
    """Also reports the task's objective as ``score``, to an experiment that calls it so."""

    evaluator: Evaluator
    task: Task

    async def evaluate(self, job: Job) -> Evaluation:
        if job.objective != GOOGLE_METRIC:
            return await self.evaluator.evaluate(job)
        found = await self.evaluator.evaluate(replace(job, objective=self.task.settings.objective))
        return self.renamed(found, job.objective)

    def renamed(self, found: Evaluation, objective: str) -> Evaluation:
        own = self.task.choose_objective(found.metrics)
        if objective != GOOGLE_METRIC or own is None or own not in found.metrics:
            return found
        first = {GOOGLE_METRIC: found.metrics[own]}
        return replace(found, metrics=first | dict(found.metrics) | first)
