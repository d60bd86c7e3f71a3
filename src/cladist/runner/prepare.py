"""Makes sure, before a run pays for anything, that its task can judge programs as it did."""

import asyncio
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cladist.core.errors import InputError
from cladist.core.evaluation import Evaluation, Job
from cladist.core.settings import Settings
from cladist.core.task import Task
from cladist.evaluate.task_files import fingerprint
from cladist.propose.machine import describe_machine
from cladist.runner.initial import first_evaluation
from cladist.runner.objects import check_sizes
from cladist.runner.repository import vet_commands
from cladist.search.mix import may_use_agents
from cladist.source.blocks import bodies, line_ending, with_bodies
from cladist.tasks.constructions import with_constructions
from cladist.tasks.repository.snapshot import with_holdout
from cladist.wire.resources import Json
from cladist.worker.backend import Backend
from cladist.worker.canary import Canary
from cladist.worker.commands import WithCommands

if TYPE_CHECKING:
    from cladist.runner.catalogs import AnyCatalog

_NO_SANDBOX = "there is no sandbox here."
_SHARED_PROCESS = (
    "this task's programs must run where the evaluator's files are. "
    "An evaluator with score(program), on this machine, keeps them apart."
)
_READS_TEXT = re.compile(r"program\.files|getsize|st_size|len\((code|source|text|open|.*\.read)")
_TRIES = 2
_OTHER_MACHINE = 1e-9
"""How far the same steady score may differ, as another processor rounds it."""


@dataclass(frozen=True, slots=True)
class Mends:
    """What a resume is told about a task that has changed."""

    task: Path | None = None
    """Where its folder is now."""
    holdout: str | None = None
    rescore: bool = False
    """Evaluate every stored program anew."""

    def applied(self, task: Task) -> Task:
        if self.task is not None:
            task = task.moved_to(self.task.expanduser().resolve())
        return task if self.holdout is None else with_holdout(task, self.holdout)


async def vet(
    task: Task, backend: Backend, notify: Callable[[str], object]
) -> tuple[Task, Evaluation]:
    """Return the task with its objective, and the initial program's evaluation, or refuse it."""
    task = with_constructions(task)
    first = await first_evaluation(task, backend)
    await check_sizes(task, backend)
    warnings = await vet_commands(task, backend, first)
    for warning in [*warnings, *_absent_features(task.settings, first)]:
        notify(warning)
    if first.correct:
        objective = {"objective": task.choose_objective(first.metrics)}
        task = task.with_settings(task.settings.updated(objective, "the evaluator's metrics"))
        if await _scores_its_text(task, backend, first):
            exact = {"search": {"near_duplicates": False}}
            task = task.with_settings(task.settings.updated(exact, "the evaluator"))
    machine = await asyncio.to_thread(describe_machine, task)
    found = {"machine": machine, "fingerprints": backend.fingerprints()}
    return task.model_copy(update=found), first


async def _scores_its_text(task: Task, backend: Backend, first: Evaluation) -> bool:
    """Tell whether a mere comment changes the score, so that edits of layout are worth a try."""
    settings, (main, text) = task.settings, next(iter(task.files.items()))
    if task.checkout or not (task.scorer and settings.search.near_duplicates and bodies(text)):
        return False
    if not _READS_TEXT.search(task.scorer.script.read_text(errors="replace")):
        return False
    line = next(it for it in text.splitlines() if "EVOLVE-BLOCK-START" in it)
    comment = line.replace("EVOLVE-BLOCK-START", "A remark") + line_ending(text)
    longer = {**task.files, main: with_bodies(text, [it + comment for it in bodies(text)])}
    objective = settings.objective or ""
    for files, is_same in ((longer, False), (task.files, True)):  # the second rules out noise
        found = await backend.evaluate(Job(files, objective=objective))
        if (
            not found.correct
            or (found.metrics.get(objective) == first.metrics.get(objective)) != is_same
        ):
            return False
    return True


async def with_agents(
    task: Task, backend: Backend, notify: Callable[[str], object]
) -> tuple[Task, bool]:
    """Return the task as agents may work on it, and whether their programs can be isolated."""
    if not may_use_agents(task.settings):
        return task, False
    if await backend.can_isolate():
        return task, True
    why = _NO_SANDBOX if backend.sandbox == "none" else _SHARED_PROCESS
    if task.settings.search.agent == "always":
        notify(f"WARNING: an agent could read the evaluator and its data, since {why}")
        return task, False
    notify(f"The models make one-shot edits, and do not work as agents, since {why}")
    settings = task.settings.updated({"search": {"agent": "never"}}, "the evaluator")
    return task.with_settings(settings), False


def canary_of(task: Task, backend: Backend, first: Evaluation) -> Canary:
    evaluator = WithCommands(backend, backend, task.settings.evaluation.timeout)
    return Canary(evaluator, Job(task.files, objective=task.settings.objective), first)


async def change_since(
    experiment: Json, initial: Json, task: Task, backend: Backend, first: Evaluation
) -> str | None:
    """Say how the initial program's result differs from its stored one, beyond noise.

    Mixing the scores of two evaluators would crown a false winner.
    """
    if "score" not in initial or initial["gate"]:
        return None
    objective, then = experiment["summary"]["objective"], initial["score"]
    results = [first]
    for _ in range(_TRIES):
        now = results[-1].metrics.get(objective)
        agrees = now is None or (
            math.isclose(now, then, rel_tol=_OTHER_MACHINE) and (now == then or now % 1 or then % 1)
        )
        if results[-1].correct and (agrees or experiment["noise"]):
            return None
        results.append(await backend.evaluate(Job(task.files, objective=task.settings.objective)))
    began = f"when {experiment['nickname']} began"
    if not any(each.correct for each in results):
        return f"The initial program was correct {began}, and fails now: {first.error}"
    scores = {each.metrics.get(objective) for each in results}
    if len(scores) > 1 or not first.correct:
        return None
    return f"The initial program scored {then:.15g} {began}, and scores {now:.15g} now."


def edited_file(task: Task) -> str | None:
    """Name a file of the evaluator's that has changed since the stored task was last run."""
    root = task.scorer.root if task.scorer else Path()
    stored = task.fingerprints.items()
    return next((name for name, then in stored if fingerprint(str(root / name)) != then), None)


async def _effect_of_edit(
    name: str, experiment: Json, catalog: "AnyCatalog", task: Task, backend: Backend
) -> str | None:
    """Say why stored scores cannot stand after an edit. They do if the best one is repeated."""
    summary, edit = experiment["summary"], f"{name} has changed since the last run"
    if experiment["noise"]:
        return f"{edit}, and the scores vary too much to show whether that matters."
    if summary["best_program"] is None or task.constructs:  # an object is verified at the end
        return None
    files, objective = catalog.files(summary["best_program"])[0], summary["objective"]
    found = await backend.evaluate(Job(files, objective=objective))
    now, then = found.metrics.get(objective), summary["best_score"]
    if not found.correct:
        return f"{edit}, and the best program fails now: {found.error}"
    if now is None or then is None or math.isclose(now, then, rel_tol=_OTHER_MACHINE):
        return None
    return f"{edit}. The best program scored {then:.15g} then, and scores {now:.15g} now."


async def check_resume(
    experiment: Json,
    catalog: "AnyCatalog",
    task: Task,
    backend: Backend,
    first: Evaluation,
    edited: str | None,
) -> None:
    """Refuse to go on with a task that would score the stored programs otherwise."""
    initial = catalog.program(f"{experiment['id']}-0")
    change = await change_since(experiment, initial, task, backend, first)
    if edited and not change:
        change = await _effect_of_edit(edited, experiment, catalog, task, backend)
    if change:
        raise _refusal(change, experiment["nickname"])


def _refusal(change: str, nickname: str) -> InputError:
    return InputError(
        f"{change}\nThe evaluator, its data or a parameter has changed. Restore it, or have the "
        f"stored programs scored again, with no call: ae experiment resume {nickname} --rescore"
        f"\nOr begin again from the best program: ae run TASK --start-from {nickname}"
    )


def _absent_features(settings: Settings, first: Evaluation) -> list[str]:
    """Warn, and do not refuse: later programs may report metrics that the first does not."""
    known = [*first.metrics, *(rubric.name for rubric in settings.rubrics)]
    return [
        f'search.features names "{name}", which the initial program has no value for '
        f"(it has: {', '.join(known)}). Until a program has, it spreads nothing."
        for name in settings.search.features
        if first.correct and name not in known
    ]
