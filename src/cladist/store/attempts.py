"""Writes an experiment's attempts, from the plan to the outcome."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

import sqlalchemy as sa

from cladist.core.attempts import AGENT, INITIAL, Advice, Outcome, Plan, Proposal, Rejected
from cladist.core.constructions import improves
from cladist.core.evaluation import FIRST_FRESH_SEED, Evaluation, Purpose
from cladist.core.experiment import Experiment, Phase, State
from cladist.core.scoring import judge
from cladist.source.fingerprint import fingerprint
from cladist.source.traits import traits
from cladist.store import blobs, measurements, prepared, results, rows, schema
from cladist.store.schema import attempts, jobs, steps
from cladist.store.scope import EXPERIMENT, NUMBER, READ_ATTEMPT, READ_EXPERIMENT, Change, Scope
from cladist.store.steps import TOOL

_BATCH = 2000
_INSTANT_S = 0.001
_MINE = attempts.c.experiment == EXPERIMENT
_FINISHED = (
    sa.select(*(attempts.c[name] for name in rows.OUTCOME_COLUMNS))
    .where(_MINE, attempts.c.sequence.between(sa.bindparam("first"), sa.bindparam("last")))
    .order_by(attempts.c.sequence)
)
_UNFINISHED = sa.select(attempts.c.number, attempts.c.phase, attempts.c.trial).where(
    _MINE, attempts.c.sequence.is_(None)
)
_DROP_COMMAND = jobs.delete().where(
    jobs.c.experiment == EXPERIMENT, jobs.c.program == NUMBER, jobs.c.purpose == Purpose.COMMAND
)
_USED_TOOLS = sa.select(steps.c.step).where(
    steps.c.experiment == EXPERIMENT, steps.c.attempt == NUMBER, steps.c.purpose == TOOL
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
    upto: int
    """The point that these outcomes reach. Results that were made void leave gaps."""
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
        inputs: Mapping[str, bytes] | None = None,
    ) -> int:
        """Store a program that no proposer made. Without an evaluation, it is queued for one.

        ``objective`` becomes the experiment's, if it has none yet. Without ``inputs``, the program
        is handed those of its parent, if it has one.
        """
        digest = _digest(proposal, loose)
        with self._scope.change() as change:
            number: int = change["attempts"]
            if change["objective"] is None:
                change.set(objective=objective)
            _insert(change, plan := plan or Plan(INITIAL), trial)
            if inputs is None and plan.parent is not None:
                handed = blobs.share(change, change.attempt(plan.parent).inputs)
            else:
                handed = blobs.save(change, inputs or {})
            columns = _with_inputs(digest, handed)
            self._save_program(change, number, trial, proposal, content=content, **columns)
            if evaluation is None:
                change.insert(jobs, program=number, purpose=Purpose.FIRST, seed=0)
            else:
                results.accept(change, change.attempt(number), evaluation)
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
        again: bool = False,
    ) -> Proposal | Rejected | Advice:
        """Store what came of a plan, and return it.

        A duplicate comes back as rejected, unless the program is meant to run ``again``.
        """
        digest = _digest(result, loose) if isinstance(result, Proposal) else {}
        if again:
            digest["fingerprint"] = number.to_bytes(16)
        with self._scope.change(durable=False, as_owner=True) as change:
            batch = result.batch if isinstance(result, Proposal) else None
            if change["agents"] or batch:
                drop_command(change, number)
            if batch and (planned := change.attempt(number)).phase == Phase.GENERATING:
                plan = replace(rows.plan(planned), detail=batch)
                change.update_attempt(number, **rows.plan_columns(plan))
                change.add(trials=plan.passed_over)
            if isinstance(result, Proposal):
                columns = _with_inputs(digest, _best_artifacts(change) if carry else None)
                twin = _twin(change, columns["fingerprint"])
                if twin == number:  # a commit went through as its connection broke
                    return result
                if twin is None:
                    blobs.share(change, columns["inputs"])
                    if change["agents"] and _is_one_shot(change, attempt := change.attempt(number)):
                        columns["isolated"] = _inherits(change, attempt.parent)
                    self._save_program(change, number, trial, result, **columns)
                    change.insert(jobs, program=number, purpose=Purpose.FIRST, seed=0)
                    return result
                message = "The result is a program that was already tried."
                result = Rejected("duplicate", message, result.description, twin)
            if isinstance(result, Advice):
                notes = [(note.kind, note.text) for note in result.notes]
                change.finish(number, Phase.ADVISED, notes=notes, trial=False)
            else:
                reject(change, number, result, trial=trial)
            return result

    def add_version(
        self, plan: Plan, proposal: Proposal, *, loose: bool, carry: bool, most: int | None
    ) -> tuple[int, bool, bool]:
        """Queue a program of an agent's attempt, unless there is one like it.

        Return its number, whether it is new, and whether the attempt may make another. With
        ``most`` programs under way or done, it takes the place that the attempt was holding.
        """
        assert plan.made_in is not None
        digest = _digest(proposal, loose)
        with self._scope.change(durable=False, as_owner=True) as change:
            columns = _with_inputs(digest, _best_artifacts(change) if carry else None)
            twin = _twin(change, columns["fingerprint"])
            if twin is not None:
                return twin, False, not change.attempt(plan.made_in).trial
            under_way = sum(not row.trial for row in change.run(_UNFINISHED, e=change["id"]))
            has_room = most is None or change["programs"] + under_way < most
            if not has_room:
                change.update_attempt(plan.made_in, trial=True)
            number: int = change["attempts"]
            _insert(change, plan, trial=False)
            blobs.share(change, columns["inputs"])
            self._save_program(change, number, False, proposal, **columns)
            change.insert(jobs, program=number, purpose=Purpose.FIRST, seed=0)
            return number, True, has_room

    def would_lead(self, evaluation: Evaluation) -> bool:
        """Tell whether a first evaluation is high enough to be worth measuring again."""
        with self._scope.change(durable=False) as change:
            judged = judge(evaluation, change["objective"], change["penalty"])
            return results.beats(change, judged, change["review_above"])

    def settle(self, number: int, evaluation: Evaluation, noise: float | None = None) -> None:
        """Count a held program, with the result that its review gave."""
        with self._scope.change(durable=False, as_owner=True) as change:
            attempt = change.attempt(number)
            if attempt.phase == Phase.HELD:
                judged = judge(evaluation, change["objective"], change["penalty"])
                results.settle(change, attempt, judged, noise)

    def revise(self, number: int, evaluation: Evaluation, noise: float | None) -> None:
        """Give a counted program the result that further measurements have shown."""
        with self._scope.change(durable=False, as_owner=True) as change:
            judged = judge(evaluation, change["objective"], change["penalty"])
            results.revise(change, number, judged, noise)

    def void(self, numbers: Collection[int]) -> None:
        """Take back results that a broken evaluator gave, and queue their programs again."""
        with self._scope.change() as change:
            # The initial program's first result is the one that showed the others to be wrong.
            results.void(change, sorted(set(numbers) - {0}))
            if 0 in numbers:
                its = schema.measurements.c
                measurements.delete(change, its.program == 0, its.seed >= FIRST_FRESH_SEED)
                first = measurements.find(change.connection, change["id"], 0, Purpose.FIRST, 0)
                kept = rows.evaluation(change.attempt(0))
                if first and kept and change["noise"] == 0:
                    metrics = {**kept.metrics, **first.metrics}
                    judged = judge(replace(kept, metrics=metrics), change["objective"])
                    results.revise(change, 0, judged, 0.0)
            if change["resumed_at"] is not None:  # an engine has seen them, and must start afresh
                change.add(resumed_at=_INSTANT_S)

    def void_all(self) -> None:
        """Have every program evaluated anew."""
        with self._scope.change() as change:
            query = sa.select(attempts.c.number).where(_MINE, attempts.c.metrics.is_not(None))
            results.void(change, change.connection.scalars(query, {"e": self._scope.id}).all())
            change.set(noise=None, initial_score=None)

    def news(self, after: int) -> News:
        """Read what has happened since ``after`` outcomes, a bounded number of them at a time."""
        key = {"e": self._scope.id}
        with self._scope.database.snapshot() as connection:
            row = prepared.first(connection, READ_EXPERIMENT, key)
            if row is None:
                raise self._scope.gone()
            span = key | {"first": after + 1, "last": after + _BATCH}
            finished = prepared.run(connection, _FINISHED, span) if row.sequence > after else ()
            outcomes = [(rows.plan(each), rows.outcome(each)) for each in finished]
            self._unfinished = unfinished = {
                number: self._in_phase(connection, number, phase, trial)
                for number, phase, trial in sorted(
                    map(tuple, prepared.run(connection, _UNFINISHED, key))
                )
            }
        upto = min(after + _BATCH, row.sequence)
        return News(rows.experiment(row), outcomes, upto, dict(unfinished))

    def _in_phase(
        self, connection: sa.Connection, number: int, phase: str, trial: bool
    ) -> Unfinished:
        known = self._unfinished.get(number)
        if known is None:
            row = connection.execute(READ_ATTEMPT, {"e": self._scope.id, "n": number}).one()
            return Unfinished(rows.plan(row), Phase(phase), row.trial)
        is_same = (known.phase, known.trial) == (phase, trial)
        return known if is_same else Unfinished(known.plan, Phase(phase), trial)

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


def drop_command(change: Change, attempt: int) -> None:
    change.run(_DROP_COMMAND, e=change["id"], n=attempt)


def _insert(change: Change, plan: Plan, trial: bool) -> None:
    change.add(agents=plan.proposer == AGENT and plan.made_in is None)
    change.insert(
        attempts,
        isolated=plan.proposer == AGENT or _inherits(change, plan.parent),
        number=change["attempts"],
        phase=Phase.GENERATING,
        trial=trial,
        created_at=change.now,
        **rows.plan_columns(plan),
    )
    change.add(attempts=1)


def _inherits(change: Change, parent: int | None) -> bool:
    """What an agent wrote may still be at work in the programs that descend from it."""
    return bool(change["agents"] and parent is not None and change.attempt(parent).isolated)


def _is_one_shot(change: Change, attempt: rows.Row) -> bool:
    """Tell whether a model that was offered tools just replied with an edit, as any model may."""
    is_agent = attempt.origin == AGENT
    return is_agent and not change.run(_USED_TOOLS, e=change["id"], n=attempt.number)


def _twin(change: Change, fingerprint: bytes) -> int | None:
    return next((row.number for row in change.run(_TWIN, e=change["id"], f=fingerprint)), None)


def _best_artifacts(change: Change) -> blobs.Digests | None:
    if change["leader"] is None:
        return None
    return measurements.artifacts(change.connection, change["id"], change["leader"])


def _with_inputs(digest: dict[str, Any], inputs: blobs.Digests | None) -> dict[str, Any]:
    """Add the inputs to a program's columns. The same code with other inputs is no duplicate."""
    if not inputs:
        return digest | {"inputs": None}
    mark = sha256(digest["fingerprint"] + repr(sorted(inputs.items())).encode()).digest()[:16]
    return digest | {"inputs": inputs, "fingerprint": mark}


def _digest(proposal: Proposal, loose: bool) -> dict[str, Any]:
    """Return the columns that take time to work out, which must not be done under the lock."""
    mark = bytes.fromhex(fingerprint(proposal.files, loose=loose))[:16]
    solver = {"improves": 1} if improves(proposal.files) else {}
    return {"fingerprint": mark, "traits": traits(proposal.files) | solver}
