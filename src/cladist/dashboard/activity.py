"""What a running experiment is doing, or what it waits for."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cladist.core.attempts import AGENT
from cladist.core.experiment import Experiment, Phase
from cladist.core.task import Task
from cladist.report.words import counted, duration
from cladist.store.experiment_store import ExperimentStore
from cladist.store.survey import Sketch, Survey

Obstacle = Literal["server", "worker", "model"]

_GRACE_S = 3.0
"""How long a server may take to claim an experiment, or a worker to take its next job."""
_NOTICEABLE_S = 10.0
_SILENT_S = 120.0


@dataclass(frozen=True, slots=True)
class Activity:
    doing: str
    agents: Sequence[int]
    """The attempts in which an agent is at work."""
    is_silent: bool = False
    """Workers hold its jobs, and none has answered for so long that they may have gone."""


def obstacles(records: ExperimentStore, experiment: Experiment) -> list[Obstacle]:
    """Return what holds up an experiment that should be working."""
    found: list[Obstacle] = ["model"] if experiment.waiting else []
    if experiment.config is None:
        return found
    now = records.scope.clock()
    if now - (experiment.resumed_at or 0) > _GRACE_S and not records.has_owner():
        return ["server"]
    if now - (experiment.evaluated_at or 0) > _GRACE_S and records.jobs.lack_workers():
        found.append("worker")
    return found


def activity(records: ExperimentStore, experiment: Experiment) -> Activity:
    survey, now = Survey(records), records.scope.clock()
    if (finalist := survey.finalist()) is not None:
        which = f"#{finalist}" if finalist else "the initial program"
        return Activity(f"The search is over. Measuring {which} again, for the verdict.", ())
    unfinished = survey.unfinished()
    proposing = [it for it in unfinished if it.phase is Phase.GENERATING and it.plan.model]
    calls = [it for it in proposing if it.plan.proposer != AGENT]
    evaluating = sum(it.phase is Phase.EVALUATING for it in unfinished)
    held = sum(it.phase is Phase.HELD for it in unfinished)
    parts = [
        calls and f"Waiting for {counted(len(calls), 'model call')}{_age(calls, now)}.",
        evaluating and f"Evaluating {counted(evaluating, 'program')}.",
        held and f"Checking {counted(held, 'result')} before counting it.",
    ]
    quiet_s = now - max(experiment.evaluated_at or 0, experiment.resumed_at or 0)
    if (evaluating or held) and quiet_s > _NOTICEABLE_S:
        parts.append(f"No result has come for {duration(quiet_s)}.")
    agents = [it.number for it in proposing if it.plan.proposer == AGENT]
    doing = " ".join(part for part in parts if isinstance(part, str))
    is_silent = experiment.config is not None and evaluating > 0 and quiet_s > _SILENT_S
    return Activity(
        doing or ("" if agents else "Waiting for the next proposal."), agents, is_silent
    )


def worker_command(experiment: Experiment, task: Task, server: str) -> str:
    """Return the command that evaluates a served experiment, with TASK left to fill in."""
    words = ["ae", "worker", experiment.nickname, "TASK"]
    for name, value in task.settings.params.items():
        words += [] if name.startswith("_") else ["--param", f"{name}={json.dumps(value)}"]
    return shlex.join([*words, "--server", server])


def _age(calls: Sequence[Sketch], now: float) -> str:
    age_s = now - min(it.created_at for it in calls)
    if age_s < _NOTICEABLE_S:
        return ""
    return f", {'the oldest ' * (len(calls) > 1)}begun {duration(age_s)} ago"
