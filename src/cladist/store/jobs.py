"""The queue of evaluations. Any process may lease and submit, whoever owns the experiment."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict

import sqlalchemy as sa

from cladist.core.attempts import Rejected
from cladist.core.constructions import POLISH, RERUN, Construction
from cladist.core.errors import StaleLease, WrongState
from cladist.core.evaluation import Command, CommandOutput, Evaluation, Job, Lease, Purpose
from cladist.core.experiment import State
from cladist.store import blobs, constructions, measurements, prepared, results, rows
from cladist.store.attempts import drop_command, reject
from cladist.store.packing import pack, unpack
from cladist.store.schema import attempts, jobs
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
# What the API's other clients can evaluate: they know of no seeds and no inputs.
_HAS_INPUTS = sa.exists().where(
    attempts.c.experiment == jobs.c.experiment,
    attempts.c.number == jobs.c.program,
    attempts.c.inputs.is_not(None)
    | attempts.c.isolated
    | attempts.c.origin.in_([sa.literal(RERUN), sa.literal(POLISH)]),
)
_PLAIN = _OPEN.where(jobs.c.purpose == Purpose.FIRST.value, ~_HAS_INPUTS)
_UNDER_WAY = sa.select(sa.func.count()).where(
    _MINE, jobs.c.deadline > sa.bindparam("now"), jobs.c.token.is_not(None)
)
_LEASED = sa.select(jobs).where(_MINE, jobs.c.program == NUMBER, jobs.c.token.is_not(None))
_UPDATE = jobs.update().where(*_THIS)
_OUTPUT = sa.select(jobs.c.output).where(*_THIS)
_NEVER = 1e18
_DELETE = jobs.delete().where(*_THIS)


class Jobs:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def any_open(self, *, plain: bool = False) -> bool:
        """Tell, without taking a lock, whether a job is queued or expired."""
        wanted = {"e": self._scope.id, "now": self._scope.clock(), "count": 1}
        with self._scope.database.read() as connection:
            return bool(prepared.run(connection, _PLAIN if plain else _OPEN, wanted))

    def lack_workers(self) -> bool:
        """Tell whether jobs wait while none is under way."""
        with self._scope.database.read() as connection:
            held = connection.scalar(_UNDER_WAY, {"e": self._scope.id, "now": self._scope.clock()})
        return not held and self.any_open()

    def lease(
        self, count: int, duration_s: float, *, local: bool = False, plain: bool = False
    ) -> list[Lease]:
        """Hand out queued and expired jobs. ``local`` leases end when the owner changes."""
        leases = []
        with self._scope.change(durable=not local) as change:
            if not _is_active(change):
                return []
            wanted = {"e": self._scope.id, "now": change.now, "count": count}
            for job in change.run(_PLAIN if plain else _OPEN, **wanted):
                expiries = job.expiries + (job.token is not None)
                if expiries >= MAX_EXPIRIES and job.purpose == Purpose.FIRST:
                    _abandon(change, job)
                    continue
                token = secrets.token_hex(16)
                held = {"token": token, "holder": self._scope.owner if local else None}
                terms = {"deadline": change.now + duration_s, "expiries": expiries}
                change.run(_UPDATE, **_key(job), **held, **terms)
                leases.append(Lease(job.program, self._job(change, job), token, duration_s))
            if leases and not local:
                change.set(workers=change.connection.scalar(_UNDER_WAY, wanted))
        return leases

    def renew(self, program: int, token: str, duration_s: float) -> None:
        with self._scope.change(durable=False) as change:
            job = _leased(change, program, token)
            change.run(_UPDATE, **_key(job), deadline=change.now + duration_s)

    def give_back(self, program: int, token: str) -> None:
        """Offer a job again at once, because its worker was lost through no fault of the job."""
        with self._scope.change(durable=False) as change:
            job = _leased(change, program, token)
            change.run(_UPDATE, **_key(job), deadline=0)

    def hand_in(self, program: int, token: str, found: Sequence[Construction]) -> None:
        """Keep what a job under way has verified, so that a kill of the run cannot lose it."""
        with self._scope.change() as change:
            if _leased(change, program, token).purpose in (Purpose.FIRST, Purpose.REPEAT):
                constructions.take(change, change.attempt(program), found)

    def complete(
        self, program: int, token: str, evaluation: Evaluation, *, local: bool = False
    ) -> None:
        """Store a result. An expired token works until the job has been handed out again."""
        # A local result that a power cut takes is measured again. A remote one was acknowledged.
        with self._scope.change(durable=not local) as change:
            job = _leased(change, program, token)
            if job.purpose == Purpose.COMMAND:
                output = evaluation.output or CommandOutput(1, evaluation.error or "")
                done = {"output": pack(asdict(output)), "token": None, "holder": None}
                change.run(_UPDATE, **_key(job), **done, deadline=_NEVER)
                change.set(evaluated_at=change.now)
                return
            change.run(_DELETE, **_key(job))
            if job.purpose == Purpose.FIRST:
                results.accept(change, change.attempt(program), evaluation)
            else:
                purpose = Purpose(job.purpose)
                measurements.save(change, change.attempt(program), purpose, job.seed, evaluation)
                change.set(evaluated_at=change.now)

    def request(self, program: int, purpose: Purpose, seed: int) -> Evaluation | None:
        """Return a further measurement, not yet judged. If there is none, see that it is queued."""
        with self._scope.change(durable=False, as_owner=True) as change:
            if not _is_active(change):
                raise WrongState(f"{change['nickname']} has been stopped.")
            connection = change.connection
            if found := measurements.find(connection, self._scope.id, program, purpose, seed):
                return found
            if not change.run(_OUTPUT, e=self._scope.id, n=program, p=purpose, s=seed):
                change.insert(jobs, program=program, purpose=purpose, seed=seed)
            return None

    def result(self, program: int, purpose: Purpose, seed: int) -> Evaluation | None:
        """Return a further measurement, if it has come."""
        with self._scope.database.read() as connection:
            return measurements.find(connection, self._scope.id, program, purpose, seed)

    def request_command(self, attempt: int, step: int, command: Command) -> None:
        """Queue an agent's command, in place of any earlier one of its attempt."""
        with self._scope.change(durable=False, as_owner=True) as change:
            if not _is_active(change):
                raise WrongState(f"{change['nickname']} has been stopped.")
            drop_command(change, attempt)
            packed = pack(asdict(command))
            change.insert(jobs, program=attempt, purpose=Purpose.COMMAND, seed=step, command=packed)

    def output(self, attempt: int, step: int) -> CommandOutput | None:
        key = {"e": self._scope.id, "n": attempt, "p": Purpose.COMMAND, "s": step}
        with self._scope.database.read() as connection:
            job = prepared.first(connection, _OUTPUT, key)
        return CommandOutput(**unpack(job.output)) if job and job.output else None

    def _job(self, change: Change, job: rows.Row) -> Job:
        if job.command:
            command = Command(**unpack(job.command))
            if not command.variants:
                return Job({}, Purpose.COMMAND, command=command)
            isolated = change.attempt(job.program).isolated and change["isolates"]
            objective = change["objective"]
            return Job({}, Purpose.COMMAND, 0, objective, isolated=isolated, command=command)
        connection, attempt = change.connection, change.attempt(job.program)
        files = self._scope.files(connection, attempt)
        return Job(
            files=files,
            purpose=Purpose(job.purpose),
            seed=job.seed,
            objective=change["objective"],
            carried=blobs.read(connection, self._scope.id, attempt.inputs),
            isolated=attempt.isolated and change["isolates"],
            steady=change["noise"] == 0,
            assignment=constructions.assignment(change, attempt, job, files),
        )


def _is_active(change: Change) -> bool:
    return bool(change["state"] == State.RUNNING or change["confirming"])


def _key(job: rows.Row) -> dict[str, object]:
    return {"e": job.experiment, "n": job.program, "p": job.purpose, "s": job.seed}


def _leased(change: Change, program: int, token: str) -> rows.Row:
    for job in change.run(_LEASED, e=change["id"], n=program):
        if secrets.compare_digest(job.token.encode(), token.encode(errors="replace")):
            return job
    raise StaleLease(f"The lease on program {program} has ended.")


def _abandon(change: Change, job: rows.Row) -> None:
    attempt = change.attempt(job.program)
    change.run(_DELETE, **_key(job))
    change.add(candidates=-int(not attempt.trial))
    message = f"No worker returned a result in {MAX_EXPIRIES} leases."
    why = Rejected("abandoned", message, attempt.description)
    reject(change, job.program, why, trial=attempt.trial)
