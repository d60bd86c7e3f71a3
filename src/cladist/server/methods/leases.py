"""Acquire, renew and submit. They go straight to the store, on any server."""

from collections.abc import Iterator
from contextlib import contextmanager

from cladist.core.errors import InputError, StaleLease
from cladist.core.experiment import Phase, State
from cladist.server.calls import ApiCall
from cladist.server.configs import MAX_CONCURRENCY, seconds
from cladist.server.methods import programs
from cladist.store.experiment_store import ExperimentStore
from cladist.wire import alphaevolve_pb2 as pb
from cladist.wire.programs import read_evaluation
from cladist.wire.resources import Json, duration, present

_SHORTEST_LEASE_S = 1.0


def has_work(call: ApiCall, request: pb.AcquireProgramsRequest) -> bool:
    """Check a request to acquire, and tell by reading alone whether it could get anything."""
    if request.desired_programs_count < 0:
        raise InputError("desired_programs_count must not be negative.")
    _lease_s(call, request)
    records, experiment = call.experiment(request.parent)
    is_served = experiment.config is not None and experiment.state is State.RUNNING
    return is_served and records.jobs.any_open(plain=True)


def acquire(call: ApiCall, request: pb.AcquireProgramsRequest) -> Json:
    """Lease up to the desired number of candidates, without waiting for any."""
    count = min(request.desired_programs_count or 1, MAX_CONCURRENCY)
    lease_s = min(max(_lease_s(call, request), _SHORTEST_LEASE_S), call.lease_s)
    records, experiment = call.served(request.parent)
    leases = records.jobs.lease(count, lease_s, plain=True)
    if not leases:
        return {}
    entries = [records.history.entry(lease.program) for lease in leases]
    leased = zip(programs.resources(records, experiment, entries), leases, strict=True)
    response: Json = {"programs": [each | {"lockToken": lease.token} for each, lease in leased]}
    if request.HasField("lease_duration"):
        response |= {"leaseDuration": duration(lease_s), "objective": experiment.objective}
    return present(response)


def submit(call: ApiCall, request: pb.SubmitProgramsEvaluationsRequest) -> Json:
    """Store the evaluation of one leased program."""
    if len(request.evaluation_submissions) != 1:
        raise InputError("Exactly one evaluation submission is required.")
    [submission] = request.evaluation_submissions
    name, token = submission.program, submission.lock_token
    if not name:
        raise InputError("Program is required for each evaluation submission.")
    if not token:
        raise InputError("Lock token is required for each evaluation submission.")
    records, _ = call.served(request.parent)
    with _leased(records, name, token) as number:
        records.jobs.complete(number, token, read_evaluation(submission.evaluation))
    return {}


def renew(call: ApiCall, request: pb.RenewLeaseRequest) -> Json:
    """Extend a lease from now on. A duration of zero gives the program back."""
    if not (request.program and request.lock_token):
        raise InputError("A renewal needs the program and its lock_token.")
    lease_s = _lease_s(call, request)
    records, _ = call.served(request.parent)
    with _leased(records, request.program, request.lock_token) as number:
        if lease_s:
            records.jobs.renew(number, request.lock_token, lease_s)
        else:
            records.jobs.give_back(number, request.lock_token)
    return {"leaseDuration": duration(lease_s)}


def _lease_s(call: ApiCall, request: pb.AcquireProgramsRequest | pb.RenewLeaseRequest) -> float:
    wanted_s = (
        seconds(request.lease_duration) if request.HasField("lease_duration") else call.lease_s
    )
    if wanted_s < 0:
        raise InputError("lease_duration must not be negative.")
    return min(wanted_s, call.lease_s)


@contextmanager
def _leased(records: ExperimentStore, name: str, token: str) -> Iterator[int]:
    """Give the program's number, and put a refusal of the token into the API's words."""
    try:
        yield programs.number_in(records, name)
    except StaleLease:
        phase = programs.find(records, name).phase
        if phase is Phase.EVALUATING:
            raise StaleLease(
                f"Program {name:.1024} has unexpected lock token. "
                f"Expected token: '<redacted>', actual token: '{token:.200}'"
            ) from None
        raise StaleLease(
            f"Program {name:.1024} is not in expected state. "
            f"Expected state: EVALUATION_IN_PROGRESS, actual state: {phase}"
        ) from None
