"""The best few verified objects of each size. No later measurement can take one away."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any
from zlib import crc32

import sqlalchemy as sa

from cladist.core.constructions import (
    DOCUMENT,
    PICTURE,
    POLISH,
    RERUN,
    Assignment,
    Construction,
    Handed,
    Size,
    Standing,
    improves,
    key_of,
)
from cladist.core.evaluation import FIRST_FRESH_SEED, Purpose
from cladist.core.policy import POLICIES
from cladist.store import blobs, prepared, rows
from cladist.store.schema import constructions, measurements
from cladist.store.scope import EXPERIMENT, Change, Scope

_C = constructions.c
_MINE = sa.select(constructions).where(_C.experiment == EXPERIMENT)
_RANKED = _MINE.where(~_C.doubted).order_by(_C.score.desc(), _C.number)
_OF_SIZE = _RANKED.where(_C.size == sa.bindparam("size"))
_GIVEN, _DOUBTED = _RANKED.where(_C.given), _MINE.where(_C.doubted)
_HOME = key_of({})
_KEPT = 6
_DIFFERENT = 1e-4
"""Objects whose scores are relatively closer than this are taken to be one."""
_OTHERS, _NEIGHBOURS = 3, 4
_HANDED_BYTES = 16 * 2**20
"""What the objects beside the best may take together."""


class Constructions:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def table(self) -> list[Standing]:
        """Return the best object of each size."""
        return [_standing(row) for row in _bests(self._rows(_RANKED))]

    def given(self) -> list[Standing]:
        """Return the object to beat, for each size that has one."""
        return [_standing(row) for row in _bests(self._rows(_GIVEN))]

    def doubted(self) -> list[Standing]:
        return [_standing(row) for row in self._rows(_DOUBTED)]

    def files(self, number: int) -> dict[str, bytes]:
        with self._scope.database.snapshot() as connection:
            row = connection.execute(_MINE.filter_by(number=number), {"e": self._scope.id}).first()
            return blobs.read(connection, self._scope.id, row.files) if row else {}

    def revise(self, number: int, score: float | None) -> None:
        """Give an object the score that it has now. One that is no longer valid is set aside."""
        with self._scope.change(as_owner=True) as change:
            this = constructions.update().filter_by(experiment=change["id"], number=number)
            values = {"doubted": True} if score is None else {"doubted": False, "score": score}
            change.connection.execute(this.values(values))
            _announce(change)

    def bring(self, found: Sequence[Construction], program: int) -> None:
        """Store the user's starting objects, as the work of this program."""
        with self._scope.change() as change:
            for each in found:
                keep(change, program, each, given=True)

    def adopt(self, params: Mapping[str, Any]) -> None:
        """Take in the objects that were saved as mere artifacts, before the task had a verifier."""
        m = measurements.c
        query = sa.select(m.program, m.metrics, m.artifacts).where(
            m.experiment == self._scope.id, m.artifacts.is_not(None), m.gate.is_(None)
        )
        with self._scope.change() as change:
            if change["constructions"]:
                return
            saved = [
                (score, row)
                for row in change.connection.execute(query.where(m.purpose != "holdout"))
                if DOCUMENT in row.artifacts
                and (score := row.metrics.get(change["objective"])) is not None
            ]
            saved.sort(key=lambda each: (-each[0], each[1].program))
            initial = [each for each in saved if not each[1].program][:1]
            for score, row in [*initial, *saved[:_KEPT]]:
                files = blobs.read(change.connection, change["id"], row.artifacts)
                found = Construction(score, files[DOCUMENT], params, picture=files.get(PICTURE))
                keep(change, row.program, found, given=not row.program)

    def _rows(self, query: sa.Select[*tuple[Any, ...]]) -> Sequence[rows.Row]:
        with self._scope.database.read() as connection:
            return prepared.run(connection, query, {"e": self._scope.id})


def take(change: Change, attempt: rows.Row, found: Sequence[Construction]) -> bool:
    """Keep what a measurement has verified, if anything. The search learns of it by traits."""
    if not (found and POLICIES[change["policy"]].remeasures):
        return False
    is_initials_rerun = attempt.origin == RERUN and attempt.parent == 0
    given = attempt.number == 0 or (is_initials_rerun and not attempt.traits.get("improves"))
    gains = [keep(change, attempt.number, each, given=bool(given)) for each in found]
    gain, reals = attempt.traits.get("gain", 0) + max(gains), max(each.reals for each in found)
    if attempt.sequence is None:  # an outcome that the search has seen stays as it was
        traits = {**attempt.traits, "gain": gain, "reals": reals}
        change.update_attempt(attempt.number, traits=traits)
    return True


def keep(change: Change, program: int, found: Construction, *, given: bool) -> float:
    """Store an object if it is among the best. Return its relative lead over the best before."""
    size = key_of(found.size)
    kept = change.connection.execute(_OF_SIZE, {"e": change["id"], "size": size}).all()
    bar = next((row for row in kept if row.given), None)
    raises_bar = given and (bar is None or found.score > bar.score)
    twins = [row for row in kept if math.isclose(row.score, found.score, rel_tol=_DIFFERENT)]
    ahead = [row for row in kept if row.score >= found.score]
    if not raises_bar and (len(ahead) >= _KEPT or any(row in ahead for row in twins)):
        return 0.0
    files = {DOCUMENT: found.document} | ({PICTURE: found.picture} if found.picture else {})
    change.insert(
        constructions,
        number=change["constructions"],
        size=size,
        params=dict(found.params),
        score=found.score,
        program=program,
        given=given,
        summary=found.summary,
        files=blobs.save(change, files),
    )
    change.add(constructions=1)
    staying = [row for row in kept if row not in twins or row in ahead][: _KEPT - 1]
    for row in kept:
        if row not in staying and (raises_bar or row is not bar):
            blobs.release(change, row.files)
            gone = constructions.delete().filter_by(experiment=change["id"], number=row.number)
            change.connection.execute(gone)
    if not ahead or raises_bar:
        change.set(confirmation=None)
        _announce(change)
    if ahead or not kept:
        return float(not kept)
    return min((found.score - kept[0].score) / max(abs(found.score), abs(kept[0].score)), 1.0)


def doubt(change: Change, programs: Collection[int]) -> None:
    """Set these programs' objects aside, until they have been verified again."""
    query = _MINE.where(~_C.doubted)
    for row in change.connection.execute(query, {"e": change["id"]}).all():
        if row.program in programs:  # a new number, since the old one's verification is stored
            this = constructions.update().filter_by(experiment=change["id"], number=row.number)
            change.connection.execute(this.values(doubted=True, number=change["constructions"]))
            change.add(constructions=1)
    _announce(change)


def best_files(connection: sa.Connection, experiment: str, program: int) -> blobs.Digests:
    """Return the best object's files, if this program found it."""
    row = connection.execute(_OF_SIZE.limit(1), {"e": experiment, "size": _HOME}).first()
    return dict(row.files) if row and row.program == program else {}


def assignment(
    change: Change, attempt: rows.Row, job: rows.Row, files: Mapping[str, str]
) -> Assignment | None:
    """Return what a job is handed. That is settled as it starts, so that it has the latest."""
    detail = rows.plan(attempt).detail if attempt.origin in (RERUN, POLISH) else {}
    size, mine = detail.get("size", {}), {"e": change["id"]}
    if job.purpose == Purpose.AUDIT and job.seed >= FIRST_FRESH_SEED:
        query = _MINE.filter_by(number=job.seed - FIRST_FRESH_SEED)
        stored = change.connection.execute(query, mine).all()
        size = json.loads(stored[0].size) if stored else {}
        return Assignment(size, objects=_read(change, stored), verify=True)
    takes_objects = attempt.origin == POLISH or (change["constructions"] and improves(files))
    if not (takes_objects and attempt.number):
        return Assignment(size) if size else None
    kept = change.connection.execute(_RANKED, mine).all()
    own = [row for row in kept if row.size == key_of(size)]
    handed = own[:1]
    if attempt.origin != POLISH:
        extra = [*_neighbours(kept, size), *own[1 : 1 + _OTHERS]]
        room = _HANDED_BYTES // max(len(extra), 1)
        handed += [row for row in extra if blobs.size(change, row.files) <= room]
    scores = [row.score for row in own]
    if not size and change["initial_score"] not in (None, change["penalty"]):
        scores.append(change["initial_score"])
    seed = crc32(f"{attempt.number}:{job.seed}".encode()) >> 1
    objects = _read(change, handed, key_of(size))
    return Assignment(size, seed, objects, min(scores, default=None), detail.get("polish"))


def _neighbours(kept: Sequence[rows.Row], size: Size) -> list[rows.Row]:
    here = {**next((row.params for row in kept if row.size == _HOME), {}), **size}

    def distance(row: rows.Row) -> float:
        pairs = [(value, row.params.get(name)) for name, value in here.items()]
        numeric = int | float
        return sum(
            abs(a - b) if isinstance(a, numeric) and isinstance(b, numeric) else a != b
            for a, b in pairs
        )

    others = [row for row in _bests(kept) if row.size != key_of(size)]
    return sorted(others, key=distance)[:_NEIGHBOURS]


def _read(change: Change, chosen: Sequence[rows.Row], size: str = "") -> tuple[Handed, ...]:
    def document(row: rows.Row) -> bytes:
        wanted = {DOCUMENT: row.files[DOCUMENT]}
        return blobs.read(change.connection, change["id"], wanted)[DOCUMENT]

    return tuple(Handed(document(row), row.score if row.size == size else None) for row in chosen)


def _announce(change: Change) -> None:
    """Copy the best object of the task's own size to the experiment's row."""
    kept = change.connection.execute(_OF_SIZE, {"e": change["id"], "size": _HOME}).all()
    change.set(
        found_by=kept[0].program if kept else None,
        found_score=kept[0].score if kept else None,
        given_score=next((row.score for row in kept if row.given), None),
    )


def _bests(ranked: Sequence[rows.Row]) -> list[rows.Row]:
    return list({row.size: row for row in reversed(ranked)}.values())[::-1]


def _standing(row: rows.Row) -> Standing:
    size = json.loads(row.size)
    return Standing(row.number, size, row.params, row.score, row.program, row.given, row.summary)
