"""The queue of evaluations. Any process may lease and submit, whoever owns the experiment."""

import secrets

import sqlalchemy as sa

from cladist.core.attempts import Rejected
from cladist.core.errors import StaleLease, WrongState
from cladist.core.evaluation import Evaluation, Job, Lease, Purpose
from cladist.core.experiment import State
from cladist.store import rows
from cladist.store.attempts import reject
from cladist.store.schema import jobs, measurements
from cladist.store.scope import EXPERIMENT, NUMBER, Change, Scope

MAX_EXPIRIES = 10
"""A program whose leases keep running out is given up, without a score."""

_MINE = jobs.c.experiment == EXPERIMENT
_THIS = (
    _MINE,
    jobs.c.program == NUMBER,
    jobs.c.purpose == sa.bindparam("p"),
    jobs.c.seed == sa.bindparam("s"),
)
_OPEN = (
    sa.select(jobs)
    .where(_MINE, jobs.c.deadline <= sa.bindparam("now"))
    .order_by(jobs.c.program)
    .limit(sa.bindparam("count"))
)
_LEASED = sa.select(jobs).where(_MINE, jobs.c.program == NUMBER, jobs.c.token.is_not(None))
_UPDATE = jobs.update().where(*_THIS)
_DELETE = jobs.delete().where(*_THIS)


class Jobs:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def any_open(self) -> bool:
        """Tell, without taking a lock, whether a job is queued or expired."""
        wanted = {"e": self._scope.id, "now": self._scope.clock(), "count": 1}
        with self._scope.database.read() as connection:
            return connection.execute(_OPEN, wanted).first() is not None

    def lease(self, count: int, duration_s: float, *, local: bool = False) -> list[Lease]:
        """Hand out queued and expired jobs. ``local`` leases end when the owner changes."""
        leases = []
        with self._scope.change(durable=not local) as change:
            if change["state"] != State.RUNNING:
                return []
            wanted = {"e": self._scope.id, "now": change.now, "count": count}
            for job in change.connection.execute(_OPEN, wanted).all():
                expiries = job.expiries + (job.token is not None)
                if expiries >= MAX_EXPIRIES and job.purpose == Purpose.FIRST:
                    _abandon(change, job)
                    continue
                token = secrets.token_hex(16)
                held = {"token": token, "holder": self._scope.owner if local else None}
                terms = {"deadline": change.now + duration_s, "expiries": expiries}
                change.connection.execute(_UPDATE, _key(job) | held | terms)
                leases.append(Lease(job.program, self._job(change, job), token, duration_s))
        return leases

    def renew(self, program: int, token: str, duration_s: float) -> None:
        with self._scope.change(durable=False) as change:
            job = _leased(change, program, token)
            change.connection.execute(_UPDATE, _key(job) | {"deadline": change.now + duration_s})

    def give_back(self, program: int, token: str) -> None:
        """Offer a job again at once, because its worker was lost through no fault of the job."""
        with self._scope.change(durable=False) as change:
            job = _leased(change, program, token)
            change.connection.execute(_UPDATE, _key(job) | {"deadline": 0})

    def complete(
        self, program: int, token: str, evaluation: Evaluation, *, local: bool = False
    ) -> None:
        """Store a result. An expired token works until the job has been handed out again."""
        # A local result that a power cut takes is measured again. A remote one was acknowledged.
        with self._scope.change(durable=not local) as change:
            job = _leased(change, program, token)
            change.connection.execute(_DELETE, _key(job))
            if job.purpose == Purpose.FIRST:
                change.accept(change.attempt(program), evaluation)
            else:
                result = rows.pack_evaluation(evaluation)
                key = {"program": program, "purpose": job.purpose, "seed": job.seed}
                change.insert(measurements, evaluation=result, **key)

    def request(self, program: int, purpose: Purpose, seed: int) -> Evaluation | None:
        """Return a further measurement, not yet judged. If there is none, see that it is queued."""
        key = {"experiment": self._scope.id, "program": program, "purpose": purpose, "seed": seed}
        with self._scope.change(durable=False, as_owner=True) as change:
            if change["state"] != State.RUNNING:
                raise WrongState(f"{change['nickname']} has been stopped.")
            connection = change.connection
            if packed := connection.scalar(sa.select(measurements.c.evaluation).filter_by(**key)):
                return rows.unpack_evaluation(packed)
            if connection.scalar(sa.select(jobs.c.program).filter_by(**key)) is None:
                connection.execute(jobs.insert(), key)
            return None

    def _job(self, change: Change, job: rows.Row) -> Job:
        connection, attempt = change.connection, change.attempt(job.program)
        source = attempt.carried_from
        return Job(
            files=self._scope.files(connection, attempt),
            purpose=Purpose(job.purpose),
            seed=job.seed,
            objective=change["objective"],
            carried={} if source is None else self._scope.artifacts(connection, source),
        )


def _key(job: rows.Row) -> dict[str, object]:
    return {"e": job.experiment, "n": job.program, "p": job.purpose, "s": job.seed}


def _leased(change: Change, program: int, token: str) -> rows.Row:
    for job in change.connection.execute(_LEASED, {"e": change["id"], "n": program}).all():
        if secrets.compare_digest(job.token.encode(), token.encode(errors="replace")):
            return job
    raise StaleLease(f"The lease on program {program} has ended.")


def _abandon(change: Change, job: rows.Row) -> None:
    attempt = change.attempt(job.program)
    change.connection.execute(_DELETE, _key(job))
    change.add(candidates=-int(not attempt.trial))
    message = f"No worker returned a result in {MAX_EXPIRIES} leases."
    why = Rejected("abandoned", message, attempt.description)
    reject(change, job.program, why, trial=attempt.trial)
