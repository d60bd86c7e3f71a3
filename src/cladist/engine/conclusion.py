"""The end of a run: the winner is confirmed and trimmed, and the verdict stored."""

from dataclasses import replace
from functools import partial
from itertools import count

from cladist.core.evaluation import FIRST_FRESH_SEED, Evaluation, Purpose
from cladist.core.experiment import Confirmation, Entry, Experiment
from cladist.core.task import Task
from cladist.core.watcher import Watcher
from cladist.engine.confirm import Confirmer, Unmeasurable
from cladist.engine.queue import LocalQueue
from cladist.engine.reasons import Losses
from cladist.engine.review import Reviewer
from cladist.engine.trim import Trimmer
from cladist.engine.verification import verify_constructions
from cladist.store.experiment_store import ExperimentStore

_SEEDS_PER_VERDICT = 10_000
_VERDICTS = 200_000
"""Seeds stay below 2**31, which every random generator takes."""


async def conclude(
    task: Task,
    experiment: Experiment,
    records: ExperimentStore,
    queue: LocalQueue,
    reviewer: Reviewer,
    watcher: Watcher,
) -> None:
    """Store a verdict, or raise ``Unmeasurable``."""
    history, objective = records.history, experiment.objective
    kept = records.constructions
    if await records.run(kept.table) or await records.run(kept.doubted):
        await verify_constructions(records, queue, objective)
        return
    measured: dict[int, Entry] = {}

    async def measure(entry: Entry, purpose: Purpose, seed: int) -> Evaluation:
        measured[entry.number] = entry
        return await reviewer.measure(entry, purpose, seed, objective)

    first_seed = FIRST_FRESH_SEED + experiment.sequence % _VERDICTS * _SEEDS_PER_VERDICT
    initial = await records.run(history.entry, 0)
    confirmer = Confirmer(initial, measure, count(first_seed), experiment.has_holdout)
    if contenders := await records.run(history.contenders):
        watcher.notice("Measuring the best programs again, to confirm the gain.")
    try:
        confirmation = await confirmer.confirm(contenders, partial(records.run, history.contenders))
        if confirmation.winner not in (None, experiment.leader):
            watcher.notice(
                f"Program {confirmation.winner} held up better than program {experiment.leader}, "
                "which had led the search."
            )
        if task.checkout and confirmation.winner:
            watcher.notice("Trimming the winner to the edits that matter.")
            confirmation = await Trimmer(task, records, confirmer, queue.outcome).improve(
                confirmation
            )
    except Unmeasurable:
        await records.run(records.save_confirmation, None)
        raise
    if not contenders:
        reviewed = await records.run(history.reviewed)
        confirmation = Confirmation(None, reason=Losses.in_review(reviewed).reason())
    if experiment.policy.remeasures:  # another client's scores stay as it sent them
        for entry in measured.values():
            await reviewer.revise(entry, objective)
    stands = (await records.run(history.entry, confirmation.winner or 0)).evaluation
    score = stands.score if stands and stands.correct else None
    await records.run(records.save_confirmation, replace(confirmation, score=score))
