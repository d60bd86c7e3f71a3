"""The verdict where the result is a construction: the stored objects are verified again."""

from cladist.core.constructions import Standing, key_of
from cladist.core.evaluation import FIRST_FRESH_SEED, Gate, Purpose
from cladist.core.experiment import Confirmation, Gain
from cladist.core.scoring import judge
from cladist.core.statistics import finite, same
from cladist.engine.confirm import Unmeasurable
from cladist.engine.queue import LocalQueue
from cladist.store.experiment_store import ExperimentStore

_NO_GAIN = "No verified construction is better than the one that the search began with."


async def verify_constructions(
    records: ExperimentStore, queue: LocalQueue, objective: str | None
) -> None:
    """Store a verdict, or raise ``Unmeasurable``. No program is run."""
    kept, check = records.constructions, None
    verified: set[int] = set()
    while waiting := [
        each
        for view in (kept.doubted, kept.table, kept.given)
        for each in await records.run(view)
        if each.number not in verified
    ]:
        for each in {each.number: each for each in waiting}.values():
            found = await queue.measure(0, Purpose.AUDIT, FIRST_FRESH_SEED + each.number)
            found = judge(found, objective)
            if found.gate not in (None, Gate.VERIFICATION):
                await records.run(records.save_confirmation, None)
                raise Unmeasurable(f"The best construction cannot be verified: {found.error}")
            await records.run(kept.revise, each.number, found.score if found.correct else None)
            verified.add(each.number)
            check = found.check or check
    given = {key_of(each.size): each.score for each in await records.run(kept.given)}
    table = sorted(await records.run(kept.table), key=lambda each: bool(each.size))
    better = [each for each in table if _is_gain(each, given.get(key_of(each.size)))]
    confirmation = Confirmation(None, reason=_NO_GAIN)
    if better:
        best, start = better[0], None if better[0].size else given.get(key_of({}))
        gain = None
        if start is not None:
            change = finite(best.score - start)
            gain = Gain(start, best.score, change, change, rounds=1, held_out=False)
        confirmation = Confirmation(best.program, gain, check=check)
    await records.run(records.save_confirmation, confirmation)


def _is_gain(best: Standing, start: float | None) -> bool:
    return not best.given and (start is None or not same(start, best.score))
