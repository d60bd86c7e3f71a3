"""Reads an experiment's programs and their lineage."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from cladist.core.attempts import Brief, Note, Plan, Program
from cladist.core.errors import NotFound
from cladist.core.evaluation import Evaluation
from cladist.core.experiment import Entry, Experiment, Phase
from cladist.store import blobs, constructions, measurements, prepared, rows
from cladist.store.measurements import Measurement
from cladist.store.schema import attempts
from cladist.store.scope import EXPERIMENT, NUMBER, READ_ATTEMPT, Scope

PROGRAM_PHASES = (Phase.EVALUATING, Phase.HELD, Phase.COMPLETED)

_CHILDREN_SHOWN = 8
_SHOWN = 10
_PAGE = 500
_RECENT = 32
_NOT_IN_BRIEFS = ("plan", "content", "traits", "notes", "spent", "files", "inputs")
_CHILDREN = (
    sa.select(*(column for column in attempts.c if column.name not in _NOT_IN_BRIEFS))
    .where(
        attempts.c.experiment == EXPERIMENT,
        attempts.c.parent == NUMBER,
        attempts.c.trial == sa.false(),
        attempts.c.model.is_not(None),
        attempts.c.phase.in_([sa.literal(Phase.COMPLETED.value), sa.literal(Phase.REJECTED.value)]),
    )
    .order_by(attempts.c.number.desc())
    .limit(_CHILDREN_SHOWN)
)


class History:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._recent: dict[int, Program] = {}

    def entry(self, number: int) -> Entry:
        with self._scope.database.read() as connection:
            row = self._row(connection, number)
            return rows.entry(row, self._scope.files(connection, row))

    def entries(
        self, phases: Collection[Phase] = PROGRAM_PHASES, *, files: bool = True
    ) -> Iterator[Entry]:
        """Yield the attempts in these phases, oldest first, reading a page at a time."""
        query = self.query().where(attempts.c.phase.in_(phases)).order_by(attempts.c.number)
        last = -1
        while page := self.fetch(query.where(attempts.c.number > last).limit(_PAGE), files=files):
            yield from page
            last = page[-1].number

    def top(self, count: int) -> list[Entry]:
        """Return the best correct programs. Of equals, the older comes first."""
        correct = self.query().where(attempts.c.gate.is_(None), attempts.c.phase == Phase.COMPLETED)
        found: list[Entry] = []
        stages_left: int | None = -1
        while len(found) < count:  # one cascade stage at a time, so that the index gives the order
            later = correct.where(attempts.c.stages_left > stages_left)
            with self._scope.database.read() as connection:
                stages_left = connection.scalar(
                    later.with_only_columns(sa.func.min(attempts.c.stages_left))
                )
            if stages_left is None:
                break
            stage = correct.where(attempts.c.stages_left == stages_left)
            ordered = stage.order_by(attempts.c.score.desc(), attempts.c.number)
            found += self.fetch(ordered.limit(count - len(found)))
        return found

    def leaders(self, *, files: bool = False) -> list[Entry]:
        """Return each program that took the lead, in order."""
        query = self.query().where(attempts.c.led == sa.true()).order_by(attempts.c.sequence)
        return self.fetch(query, files=files)

    def find(self, origin: str, files: Mapping[str, str]) -> int | None:
        """Return the number of the program with this origin and these very files."""
        entries = self.fetch(self.query().where(attempts.c.origin == origin))
        return next((entry.number for entry in entries if entry.files == files), None)

    def best(self, experiment: Experiment) -> Entry | None:
        """Return the program to use: never one that failed a gate, or whose gain did not hold.

        Where the result is a construction, it is the program that found it, with that score.
        """
        if experiment.found_by is not None:
            finder, score = self.entry(experiment.found_by), experiment.found_score
            result = finder.evaluation or Evaluation()
            metrics = {**result.metrics, experiment.objective or "score": score}
            result = replace(result, metrics=metrics, score=score, gate=None, error=None, passed=1)
            return replace(finder, evaluation=result)
        if experiment.confirmation is None:
            number = experiment.leader
        else:
            number = experiment.confirmation.winner or 0
        entry = None if number is None else self.entry(number)
        return entry if entry and entry.evaluation and entry.evaluation.correct else None

    def artifacts(self, number: int) -> dict[str, bytes]:
        with self._scope.database.snapshot() as connection:
            files = measurements.artifacts(connection, self._scope.id, number)
            best = constructions.best_files(connection, self._scope.id, number)
            return blobs.read(connection, self._scope.id, {**files, **best})

    def measurements(self, number: int) -> list[Measurement]:
        with self._scope.database.read() as connection:
            return measurements.of(connection, self._scope.id, number)

    def contenders(self, page: int = 0) -> list[Entry]:
        """Return a page of those above the initial program, best first.

        The first page has all that ever led, and none has a trial that never did.
        """
        a = attempts.c
        query = self.query().where(a.gate.is_(None), a.phase == Phase.COMPLETED)
        initial = self.entry(0).evaluation
        if initial and initial.correct:
            further = a.stages_left < initial.stages_left
            higher = (a.stages_left == initial.stages_left) & (a.score > initial.score)
            query = query.where(further | higher)
        light = query.with_only_columns(*(it for it in a if it.name != "files"))
        order = a.stages_left, a.score.desc(), a.number
        others = query.with_only_columns(a.number).where(~a.led, ~a.trial).order_by(*order)
        on_page = a.number.in_(others.limit(_PAGE).offset(page * _PAGE).correlate(None))
        chosen = light.where(on_page if page else on_page | a.led)
        return self.fetch(chosen.order_by(*order), files=False)

    def reviewed(self) -> list[Entry]:
        """Return the programs that were measured again, other than the initial one."""
        query = self.query().where(attempts.c.noise.is_not(None), attempts.c.number > 0)
        return self.fetch(query.order_by(attempts.c.number), files=False)

    def brief(self, plan: Plan, experiment: Experiment) -> Brief:
        """Gather what a plan refers to."""
        with self._scope.database.read() as connection:
            parent, *inspirations = (
                self._finished(connection, n) for n in (plan.parent or 0, *plan.inspirations)
            )
            if plan.model is None:
                return Brief(plan, parent, experiment.objective, tuple(inspirations))
            key = {"e": self._scope.id, "n": parent.number}
            children = tuple(_program(row, {}) for row in prepared.run(connection, _CHILDREN, key))
            hints = tuple(Note("hint", hint) for hint in experiment.hints)
            notes = tuple(rows.notes(self._row(connection, n))[index] for n, index in plan.notes)
            leader = None
            if experiment.leader not in (None, parent.number) and not plan.detail.get("blind"):
                leader = self._finished(connection, experiment.leader or 0)
        others = tuple(inspirations), children, hints + notes, leader
        table = tuple(constructions.Constructions(self._scope).table())
        return Brief(plan, parent, experiment.objective, *others, table, experiment.elapsed_s)

    def for_agents(self, number: int | None) -> list[Program]:
        """Return one finished program, or else the best and the latest.

        A program that ran beside the evaluator may have printed its source, so it shows no output.
        """
        a, done = attempts.c, self.query().where(attempts.c.phase == Phase.COMPLETED.value)
        best = done.where(a.gate.is_(None), a.led | ~a.trial).order_by(
            a.stages_left, a.score.desc()
        )
        latest = done.where(~a.trial).order_by(a.number.desc())
        queries = [best, latest] if number is None else [done.where(a.number == number)]
        found: dict[int, Program] = {}
        with self._scope.database.read() as connection:
            for row in (it for query in queries for it in connection.execute(query.limit(_SHOWN))):
                program = _program(
                    row, self._scope.files(connection, row) if number is not None else {}
                )
                if (result := program.evaluation) and not row.isolated:
                    program = replace(program, evaluation=replace(result, insights=(), error=None))
                found.setdefault(row.number, program)
        return list(found.values())

    def query(self) -> sa.Select[*tuple[Any, ...]]:
        """Select this experiment's attempts, for other modules of the store to narrow."""
        return sa.select(attempts).where(attempts.c.experiment == self._scope.id)

    def fetch(self, query: sa.Select[*tuple[Any, ...]], *, files: bool = True) -> list[Entry]:
        with self._scope.database.read() as connection:
            return [
                rows.entry(row, self._scope.files(connection, row) if files else {})
                for row in connection.execute(query).all()
            ]

    def _finished(self, connection: sa.Connection, number: int) -> Program:
        """Return a parent or an inspiration. The same few are asked for again and again."""
        program = self._recent.pop(number, None)
        if program is None:
            row = self._row(connection, number)
            program = _program(row, self._scope.files(connection, row))
        if program.evaluation:  # one that waits to be evaluated anew will change
            self._recent[number] = program
        for old in list(self._recent)[:-_RECENT]:
            self._recent.pop(old, None)
        return program

    def _row(self, connection: sa.Connection, number: int) -> rows.Row:
        row = prepared.first(connection, READ_ATTEMPT, {"e": self._scope.id, "n": number})
        if row is None:
            raise NotFound(
                f"There is no program {self._scope.id}-{number}. "
                f"List them with: ae program list {self._scope.id}"
            )
        return row


def _program(row: rows.Row, files: dict[str, str]) -> Program:
    judgement = rows.evaluation(row), rows.rejection(row)
    return Program(row.number, files, row.description, row.origin, row.parent, *judgement)
