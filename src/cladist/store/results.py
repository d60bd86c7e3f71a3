"""A program's result: how it is taken, counted, revised and made void, and who leads."""

from collections.abc import Iterable
from dataclasses import replace

import sqlalchemy as sa

from cladist.core.constructions import POLISH, RERUN
from cladist.core.evaluation import Evaluation, Purpose
from cladist.core.experiment import Phase, Review
from cladist.core.scoring import choose_objective, judge
from cladist.store import constructions, measurements, rows, schema
from cladist.store.schema import attempts, jobs
from cladist.store.scope import Change

_NO_RESULT = dict.fromkeys([*rows.evaluation_columns(Evaluation()), "noise", "sequence"])


def accept(change: Change, attempt: rows.Row, evaluation: Evaluation) -> None:
    """Take a program's first evaluation: count it, or hold it for the engine's review."""
    if change["objective"] is None and evaluation.correct:
        change.set(objective=choose_objective(evaluation.metrics, None))
    change.set(evaluated_at=change.now)
    found = constructions.take(change, attempt, evaluation.constructions)
    is_rerun = attempt.origin in (RERUN, POLISH)
    if is_rerun and rows.plan(attempt).detail["size"]:  # its score is no match for the leader's
        evaluation = replace(evaluation, stages_left=evaluation.stages_left + 1)
    judged = judge(evaluation, change["objective"], change["penalty"])
    # A verified object is no luck of measurement, so its program is not run again to be sure.
    is_proven = attempt.number > 0 and (found or is_rerun)
    held = None
    if change["review"] == Review.ALL and evaluation.correct:
        held = replace(evaluation, metrics=judged.metrics)
    elif change["review"] == Review.LEADERS and beats(change, judged, change["review_above"]):
        held = None if is_proven else judged
    elif attempt.trial and sum(map(len, evaluation.artifacts.values())) > measurements.LARGE_BYTES:
        evaluation = replace(evaluation, artifacts={})  # it has led nowhere
    measurements.save(change, attempt, Purpose.FIRST, 0, evaluation)
    if held is None:
        settle(change, attempt, judged)
    else:
        change.update_attempt(attempt.number, phase=Phase.HELD, **rows.evaluation_columns(held))


def settle(
    change: Change, attempt: rows.Row, judged: Evaluation, noise: float | None = None
) -> None:
    """Count a program, with the result that it keeps."""
    _count(change, attempt, judged.correct, 1)
    if attempt.number == 0:
        change.set(initial_score=judged.score, noise=noise)
    led = beats(change, judged, change["leader_score"])
    if led:
        # A first measurement is compared with the lower of the leader's two scores, since
        # the inputs of first measurements may be harder than those of the repeats.
        scores = [score for score in (judged.score, attempt.score) if score is not None]
        change.set(leader=attempt.number, leader_score=judged.score, review_above=min(scores))
        change.set(leader_stages_left=judged.stages_left)
    elif attempt.trial and attempt.phase == Phase.HELD:
        measurements.drop_large_artifacts(change, attempt.number)
    if confirmation := change["confirmation"]:
        stands = confirmation.get("score")
        if led or (stands is not None and beats(change, judged, stands)):
            change.set(confirmation=None)
    columns = rows.evaluation_columns(judged) | {"led": led, "noise": noise}
    if attempt.spent:  # evaluated anew, it keeps its place on the curve
        columns["spent"] = attempt.spent
    change.finish(attempt.number, Phase.COMPLETED, **columns)


def beats(change: Change, judged: Evaluation, score: float | None) -> bool:
    if not judged.correct:
        return False
    if score is None:
        return True
    return (-judged.stages_left, judged.score) > (-change["leader_stages_left"], score)


def revise(change: Change, number: int, judged: Evaluation, noise: float | None) -> None:
    """Give a counted program the result that further measurements have shown."""
    attempt = change.attempt(number)
    if attempt.phase != Phase.COMPLETED:
        return
    _count(change, attempt, attempt.gate is None, -1)
    _count(change, attempt, judged.correct, 1)
    led = attempt.led and judged.correct
    change.update_attempt(number, noise=noise, led=led, **rows.evaluation_columns(judged))
    if number == 0:
        change.set(initial_score=judged.score)
    elect(change)


def void(change: Change, numbers: Iterable[int]) -> None:
    """Forget these programs' measurements, and queue them to be evaluated anew."""
    if change["constructions"]:
        constructions.doubt(change, numbers := set(numbers))
    for number in sorted(numbers):
        attempt = change.attempt(number)
        if attempt.phase not in (Phase.HELD, Phase.COMPLETED):
            continue
        if attempt.phase == Phase.COMPLETED:
            _count(change, attempt, attempt.gate is None, -1)
        measurements.delete(change, schema.measurements.c.program == number)
        change.connection.execute(jobs.delete().filter_by(experiment=change["id"], program=number))
        change.update_attempt(number, phase=Phase.EVALUATING, led=False, **_NO_RESULT)
        change.insert(jobs, program=number, purpose=Purpose.FIRST, seed=0)
    change.set(confirmation=None)
    elect(change)


def elect(change: Change) -> None:
    """Find the leader again, after a result has been changed or taken back."""
    change.add(revisions=1)
    a = attempts.c
    query = (
        sa.select(a.number, a.score, a.stages_left)
        .where(a.experiment == change["id"], a.gate.is_(None), a.phase == Phase.COMPLETED.value)
        .order_by(a.stages_left, a.score.desc(), a.number)
    )
    if change["review"] != Review.NONE:  # none leads on one lucky score
        query = query.where(a.led | a.noise.is_not(None))
    number, score, stages_left = change.connection.execute(query.limit(1)).first() or (None,) * 3
    if (number, score) != (change["leader"], change["leader_score"]):
        change.set(leader=number, leader_score=score, review_above=score)
        change.set(leader_stages_left=stages_left)
        if number is not None:
            change.update_attempt(number, led=True)


def _count(change: Change, attempt: rows.Row, correct: bool, sign: int) -> None:
    if attempt.trial:
        change.add(trials=sign)
    else:
        change.add(programs=sign, failed=sign * (not correct))
