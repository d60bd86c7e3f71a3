"""Every evaluation of a program, with what went in and what came out."""

from dataclasses import dataclass, replace

import sqlalchemy as sa

from cladist.core.evaluation import Evaluation, Purpose
from cladist.store import blobs, constructions, prepared, rows
from cladist.store.schema import measurements
from cladist.store.scope import EXPERIMENT, NUMBER, Change

_M = measurements.c
_ITS = (_M.experiment == EXPERIMENT) & (_M.program == NUMBER)
_ALL = sa.select(measurements).where(_ITS).order_by(_M.seed, _M.purpose)
_ONE = _ALL.where(_M.purpose == sa.bindparam("p"), _M.seed == sa.bindparam("s"))
_SHOWN = (Purpose.FIRST.value, Purpose.REPEAT.value)
_ARTIFACTS = (
    sa.select(_M.artifacts)
    .where(_ITS, _M.purpose.in_(_SHOWN), _M.artifacts.is_not(None))
    .order_by(_M.seed)
    .limit(1)
)
LARGE_BYTES = 64 * 1024


@dataclass(frozen=True, slots=True)
class Measurement:
    purpose: Purpose
    seed: int
    evaluation: Evaluation
    """Not judged, and without its artifacts."""
    inputs: blobs.Digests
    artifacts: blobs.Digests


def save(
    change: Change, attempt: rows.Row, purpose: Purpose, seed: int, evaluation: Evaluation
) -> None:
    if purpose is Purpose.FIRST:
        evaluation = replace(evaluation, insights=())
    elif purpose is Purpose.REPEAT:
        constructions.take(change, attempt, evaluation.constructions)
    elif evaluation.constructions:  # the object that was verified again is stored already
        evaluation = replace(evaluation, artifacts={})
    change.insert(
        measurements,
        program=attempt.number,
        purpose=purpose,
        seed=seed,
        audit=evaluation.check,
        inputs=attempt.inputs,
        artifacts=blobs.save(change, evaluation.artifacts),
        **rows.evaluation_columns(evaluation),
    )


def find(
    connection: sa.Connection, experiment: str, program: int, purpose: Purpose, seed: int
) -> Evaluation | None:
    key = {"e": experiment, "n": program, "p": purpose, "s": seed}
    row = prepared.first(connection, _ONE, key)
    return None if row is None else _measurement(row).evaluation


def of(connection: sa.Connection, experiment: str, program: int) -> list[Measurement]:
    return [_measurement(row) for row in connection.execute(_ALL, {"e": experiment, "n": program})]


def artifacts(connection: sa.Connection, experiment: str, program: int) -> blobs.Digests:
    """Return what stands as a program's artifacts: never those of held-out inputs."""
    return connection.scalar(_ARTIFACTS, {"e": experiment, "n": program}) or {}


def delete(change: Change, *wanted: sa.ColumnElement[bool]) -> None:
    where = (_M.experiment == change["id"], *wanted)
    for files in change.connection.scalars(sa.select(_M.artifacts).where(*where)).all():
        blobs.release(change, files)
    change.connection.execute(measurements.delete().where(*where))


def drop_large_artifacts(change: Change, program: int) -> None:
    for each in of(change.connection, change["id"], program):
        if each.artifacts and blobs.size(change, each.artifacts) > LARGE_BYTES:
            blobs.release(change, each.artifacts)
            key = {"program": program, "purpose": each.purpose, "seed": each.seed}
            this = measurements.update().filter_by(experiment=change["id"], **key)
            change.connection.execute(this.values(artifacts=None))


def _measurement(row: rows.Row) -> Measurement:
    evaluation = replace(rows.evaluation(row) or Evaluation(), check=row.audit)
    files = row.inputs or {}, row.artifacts or {}
    return Measurement(Purpose(row.purpose), row.seed, evaluation, *files)
