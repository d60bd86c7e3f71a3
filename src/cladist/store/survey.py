"""The reads behind pages and reports. Each takes a bounded number of rows, through an index."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from cladist.core.attempts import Outcome, Plan
from cladist.core.constructions import key_of
from cladist.core.evaluation import FIRST_FRESH_SEED, Purpose
from cladist.core.experiment import Experiment, Phase, Spent
from cladist.store import measurements, rows
from cladist.store.experiment_store import ExperimentStore
from cladist.store.schema import attempts, jobs, steps
from cladist.store.scope import EXPERIMENT, NUMBER

_SAMPLE = 240
_LEADERS = 80
_MOST_UNFINISHED = 1000

_A = attempts.c
_MINE = _A.experiment == EXPERIMENT
_SPAN = _A.sequence.between(sa.bindparam("first"), sa.bindparam("last"))
_LIGHT = [column for column in _A if column.name not in ("files", "insights", "content")]
_FINISHED = sa.select(*_LIGHT).where(_MINE, _SPAN).order_by(_A.sequence)
_BILLS = sa.select(
    steps.c.model, steps.c.purpose, steps.c.input_tokens + steps.c.output_tokens, steps.c.cost_usd
).where(
    steps.c.experiment == EXPERIMENT,
    steps.c.model.is_not(None),
    steps.c.attempt.in_(sa.select(_A.number).where(_MINE, _SPAN)),
)
_MARKS = sa.select(
    _A.sequence, _A.number, _A.score, _A.gate, _A.led, _A.spent, _A.description, _A.stages_left
).where(_MINE, _A.phase == Phase.COMPLETED.value)
_LED = _MARKS.where(_A.led == sa.true()).limit(_LEADERS)
_CURVE = (
    _MARKS.where(_A.sequence.in_(sa.bindparam("sample", expanding=True))),
    _MARKS.where(_A.number == NUMBER),
    _LED.order_by(_A.sequence),
    _LED.order_by(_A.sequence.desc()),
)
_UNFINISHED = sa.select(*_LIGHT).where(_MINE, _A.sequence.is_(None)).limit(_MOST_UNFINISHED)
_VERDICT_JOB = sa.select(jobs.c.program).where(
    jobs.c.experiment == EXPERIMENT,
    jobs.c.purpose != Purpose.COMMAND.value,
    (jobs.c.seed >= FIRST_FRESH_SEED) | (jobs.c.purpose == Purpose.AUDIT.value),
)


def _ancestry() -> sa.Select[*tuple[Any, ...]]:
    start = sa.select(_A.number, _A.parent, sa.literal_column("1", sa.Integer).label("depth"))
    line = start.where(_MINE, _A.number == NUMBER).cte(recursive=True)
    line = line.union_all(
        sa.select(_A.number, _A.parent, line.c.depth + 1).where(
            _MINE, _A.number == line.c.parent, line.c.depth < sa.bindparam("most")
        )
    )
    return sa.select(*_LIGHT).where(_MINE, _A.number.in_(sa.select(line.c.number)))


_ANCESTRY = _ancestry().order_by(_A.number)
_NUMBERED = sa.select(*_LIGHT).where(_MINE, _A.number.in_(sa.bindparam("some", expanding=True)))


@dataclass(frozen=True, slots=True)
class Sketch:
    """An attempt, without its code and its insights."""

    number: int
    phase: Phase
    plan: Plan
    outcome: Outcome
    trial: bool
    description: str
    gate: str | None
    score: float | None
    """None unless the program is correct, so that no penalty is ever taken for a score."""
    led: bool
    stages_left: int
    created_at: float

    @property
    def footing(self) -> tuple[int, str]:
        """Two scores can be compared if this is equal: a cascade's stage, and a sweep's size."""
        return self.stages_left, key_of(self.plan.detail.get("size", {}))


@dataclass(frozen=True, slots=True)
class Bill:
    """What one call used."""

    model: str
    purpose: str
    tokens: int
    cost_usd: float | None


@dataclass(frozen=True, slots=True)
class Mark:
    """A program on the curve."""

    number: int
    score: float | None
    """None for one that failed."""
    led: bool
    spent: Spent
    description: str
    stages_left: int


class Survey:
    def __init__(self, records: ExperimentStore) -> None:
        self._id = records.id
        self._database = records.scope.database

    def finished(self, after: int, last: int) -> tuple[list[Sketch], list[Bill]]:
        """Return a span of the outcomes, in their order, and the calls that they made."""
        span = {"first": after + 1, "last": last}
        sketches = [_sketch(row) for row in self._rows(_FINISHED, **span)]
        return sketches, [Bill(*row) for row in self._rows(_BILLS, **span)]

    def sketches(self, numbers: list[int]) -> list[Sketch]:
        found = {row.number: _sketch(row) for row in self._rows(_NUMBERED, some=numbers)}
        return [found[number] for number in numbers if number in found]

    def ancestry(self, number: int, most: int) -> list[Sketch]:
        """Return a program and its nearest ancestors, oldest first."""
        return [_sketch(row) for row in self._rows(_ANCESTRY, n=number, most=most)]

    def marks(self, experiment: Experiment) -> list[Mark]:
        """Return the winner, the first and latest leaders, and an even sample of all, in order."""
        stride = -(-experiment.sequence // _SAMPLE) or 1
        sample = list(range(1, experiment.sequence + 1, stride))
        verdict = experiment.confirmation
        winner = (
            (verdict and verdict.winner) if experiment.found_by is None else experiment.found_by
        )
        wanted = {"sample": sample, "n": winner or 0}
        found = {row.sequence: row for query in _CURVE for row in self._rows(query, **wanted)}
        return [
            Mark(it.number, _score(it), it.led, Spent(*it.spent), it.description, it.stages_left)
            for _, it in sorted(found.items())
        ]

    def unfinished(self) -> list[Sketch]:
        return sorted(map(_sketch, self._rows(_UNFINISHED)), key=lambda it: it.number)

    def finalist(self) -> int | None:
        """Return the program that is being measured for the verdict."""
        return max((row.program for row in self._rows(_VERDICT_JOB)), default=None)

    def artifact_names(self, number: int) -> list[str]:
        with self._database.read() as connection:
            return list(measurements.artifacts(connection, self._id, number))

    def _rows(self, query: sa.Select[*tuple[Any, ...]], **values: object) -> list[rows.Row]:
        with self._database.read() as connection:
            return list(connection.execute(query, {"e": self._id, **values}).all())


def _score(row: rows.Row) -> float | None:
    return None if row.gate else row.score


def _sketch(row: rows.Row) -> Sketch:
    return Sketch(
        row.number,
        Phase(row.phase),
        rows.plan(row),
        rows.outcome(row),
        row.trial,
        row.description,
        row.gate,
        _score(row),
        row.led,
        row.stages_left or 0,
        row.created_at,
    )
