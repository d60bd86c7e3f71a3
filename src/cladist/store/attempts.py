"""Writes an experiment's attempts, from the plan to the outcome."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from cladist.core.attempts import INITIAL, Advice, Outcome, Plan, Proposal, Rejected
from cladist.core.evaluation import Evaluation, Purpose
from cladist.core.experiment import Experiment, Phase, State
from cladist.core.scoring import judge
from cladist.source.fingerprint import fingerprint
from cladist.source.traits import traits
from cladist.store import rows
from cladist.store.schema import attempts, jobs
from cladist.store.scope import EXPERIMENT, READ_ATTEMPT, READ_EXPERIMENT, Change, Scope

_BATCH = 2000
_MINE = attempts.c.experiment == EXPERIMENT
_NOT_IN_OUTCOMES = ("files", "insights", "content", "description", "fingerprint", "spent")
_LIGHT = [column for column in attempts.c if column.name not in _NOT_IN_OUTCOMES]
_FINISHED = (
    sa.select(*_LIGHT)
    .where(_MINE, attempts.c.sequence.between(sa.bindparam("first"), sa.bindparam("last")))
    .order_by(attempts.c.sequence)
)
_UNFINISHED = sa.select(attempts.c.number, attempts.c.phase).where(
    _MINE, attempts.c.sequence.is_(None)
)
_TWIN = sa.select(attempts.c.number).where(_MINE, attempts.c.fingerprint == sa.bindparam("f"))


@dataclass(frozen=True, slots=True)
class Unfinished:
    plan: Plan
    phase: Phase
    trial: bool


@dataclass(frozen=True, slots=True)
class News:
    """The experiment now, the outcomes since some point, and all that is still under way."""

    experiment: Experiment
    outcomes: list[tuple[Plan, Outcome]]
    unfinished: dict[int, Unfinished]


class Attempts:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._unfinished: dict[int, Unfinished] = {}
        """As last seen. Only a phase changes, so the plans in flight are not decoded each time."""

    def add(
        self,
        proposal: Proposal,
        evaluation: Evaluation | None = None,
        *,
        loose: bool = False,
        plan: Plan | None = None,
        trial: bool = False,
        content: Mapping[str, Any] | None = None,
        objective: str | None = None,
    ) -> int:
        """Store a program that no proposer made. Without an evaluation, it is queued for one.

        ``objective`` becomes the experiment's, if it has none yet.
        """
        digest = _digest(proposal, loose)
        with self._scope.change() as change:
            number: int = change["attempts"]
            if change["objective"] is None:
                change.set(objective=objective)
            _insert(change, plan or Plan(INITIAL), trial)
            self._save_program(change, number, trial, proposal, content=content, **digest)
            if evaluation is None:
                change.insert(jobs, program=number, purpose=Purpose.FIRST, seed=0)
            else:
                change.accept(change.attempt(number), evaluation)
            return number

    def reserve(self, number: int, plan: Plan, *, trial: bool) -> bool:
        """Store a plan, unless the experiment has stopped or the number has been taken."""
        with self._scope.change(durable=False, as_owner=True) as change:
            if change["attempts"] != number or change["state"] != State.RUNNING:
                return False
            _insert(change, plan, trial)
        self._unfinished[number] = Unfinished(plan, Phase.GENERATING, trial)
        return True

    def record(
        self,
        number: int,
        result: Proposal | Rejected | Advice,
        *,
        trial: bool = False,
        loose: bool = False,
        carry: bool = False,
    ) -> Proposal | Rejected | Advice:
        """Store what came of a plan, and return it. A duplicate comes back as rejected."""
        digest = _digest(result, loose) if isinstance(result, Proposal) else {}
        with self._scope.change(durable=False, as_owner=True) as change:
            if isinstance(result, Proposal):
                key = {"e": self._scope.id, "f": digest["fingerprint"]}
                if change.connection.scalar(_TWIN, key) is None:
                    source = change["leader"] if carry else None
                    self._save_program(change, number, trial, result, carried_from=source, **digest)
                    change.insert(jobs, program=number, purpose=Purpose.FIRST, seed=0)
                    return result
                message = "The result is a program that was already tried."
                result = Rejected("duplicate", message, result.description)
            if isinstance(result, Advice):
                notes = [(note.kind, note.text) for note in result.notes]
                change.finish(number, Phase.ADVISED, notes=notes)
            else:
                reject(change, number, result, trial=trial)
            return result

    def would_lead(self, evaluation: Evaluation) -> bool:
        """Tell whether a first evaluation is high enough to be worth measuring again."""
        with self._scope.change(durable=False) as change:
            judged = judge(evaluation, change["objective"], change["penalty"])
            return change.beats(judged, change["review_above"])

    def settle(self, number: int, evaluation: Evaluation) -> None:
        """Count a held program, with the evaluation that its review gave."""
        with self._scope.change(durable=False, as_owner=True) as change:
            attempt = change.attempt(number)
            if attempt.phase == Phase.HELD:
                change.settle(attempt, judge(evaluation, change["objective"], change["penalty"]))

    def news(self, after: int) -> News:
        """Read what has happened since ``after`` outcomes, a bounded number of them at a time."""
        key = {"e": self._scope.id}
        with self._scope.database.snapshot() as connection:
            row = connection.execute(READ_EXPERIMENT, key).first()
            if row is None:
                raise self._scope.gone()
            span = key | {"first": after + 1, "last": after + _BATCH}
            finished = connection.execute(_FINISHED, span).all() if row.sequence > after else ()
            outcomes = [(rows.plan(each), rows.outcome(each)) for each in finished]
            self._unfinished = unfinished = {
                number: self._in_phase(connection, number, phase)
                for number, phase in sorted(map(tuple, connection.execute(_UNFINISHED, key).all()))
            }
        return News(rows.experiment(row), outcomes, dict(unfinished))

    def _in_phase(self, connection: sa.Connection, number: int, phase: str) -> Unfinished:
        known = self._unfinished.get(number)
        if known is None:
            row = connection.execute(READ_ATTEMPT, {"e": self._scope.id, "n": number}).one()
            return Unfinished(rows.plan(row), Phase(phase), row.trial)
        return known if known.phase == phase else Unfinished(known.plan, Phase(phase), known.trial)

    def _save_program(
        self, change: Change, number: int, trial: bool, proposal: Proposal, **more: Any
    ) -> None:
        change.add(candidates=int(not trial))
        change.update_attempt(
            number,
            phase=Phase.EVALUATING,
            description=proposal.description,
            files=self._scope.pack_files(change.connection, number, proposal.files),
            **more,
        )


def reject(change: Change, number: int, why: Rejected, *, trial: bool) -> None:
    change.add(rejected=int(not trial))
    change.finish(
        number,
        Phase.REJECTED,
        rejected=why.reason,
        error=why.message,
        description=why.description,
        fingerprint=None,
    )


def _insert(change: Change, plan: Plan, trial: bool) -> None:
    change.insert(
        attempts,
        number=change["attempts"],
        phase=Phase.GENERATING,
        trial=trial,
        created_at=change.now,
        **rows.plan_columns(plan),
    )
    change.add(attempts=1)


def _digest(proposal: Proposal, loose: bool) -> dict[str, Any]:
    """Return the columns that take time to work out, which must not be done under the lock."""
    mark = bytes.fromhex(fingerprint(proposal.files, loose=loose))[:16]
    return {"fingerprint": mark, "traits": traits(proposal.files)}
