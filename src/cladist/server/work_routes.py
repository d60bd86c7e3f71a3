"""The routes of Cladist's own workers, which take every kind of job and wait for work."""

import json
import time
from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from cladist.core.access import Role
from cladist.core.experiment import State, Stop
from cladist.core.together import wait
from cladist.server.calls import ApiCall
from cladist.server.configs import MAX_CONCURRENCY
from cladist.server.routing import GuardedRoute, read_bytes
from cladist.server.service import Service
from cladist.store.experiment_store import ExperimentStore
from cladist.wire.jobs import MAX_RESULT_BYTES, Doubted, Granted, Renewal, Submission, Wanted

_POLL_S = 1.0
"""How often a waiting request looks for what another server's engine has offered."""
_BROKEN = Stop(
    State.PAUSED,
    "evaluator",
    "A worker's evaluator turned out broken, so some results are void. Resume to evaluate them.",
)


def work_routes(service: Service) -> list[GuardedRoute]:
    async def acquire(call: ApiCall, request: Request) -> Response:
        wanted = Wanted.read(await read_bytes(request))
        records = await service.read(_opened, call, request)
        offered, end = service.supervisor.offers(records.id), time.monotonic() + wanted.wait_s
        while True:
            news = offered.next
            # Idle workers only read, and so keep nobody from the store's writer.
            granted, has_work = await service.read(_look, records)
            if has_work and not await request.is_disconnected():
                terms = min(wanted.count, MAX_CONCURRENCY), min(wanted.lease_s, call.lease_s)
                leases = await service.store.run(records.jobs.lease, *terms)
                granted = granted.model_copy(update={"leases": leases})
            left_s, is_idle = end - time.monotonic(), granted.state in (State.RUNNING, State.PAUSED)
            changed = granted.state != wanted.state or not (is_idle or granted.confirming)
            if granted.leases or changed or left_s <= 0 or service.supervisor.closing:
                return Response(json.dumps(granted.plain()), media_type="application/json")
            await wait(news, min(left_s, _POLL_S))
            if await request.is_disconnected():
                return Response(status_code=499)

    def route(
        name: str, handler: Callable[[ApiCall, ExperimentStore, bytes], None]
    ) -> GuardedRoute:
        async def work(call: ApiCall, request: Request) -> Response:
            body = await read_bytes(request, MAX_RESULT_BYTES)
            records = await service.read(_opened, call, request)
            await service.run(handler, call, records, body, writes=True)
            return JSONResponse({})

        return GuardedRoute(
            service, f"POST /work/{name}", "POST", f"/work/{name}", Role.WORKER, work
        )

    return [
        GuardedRoute(service, "POST /work/acquire", "POST", "/work/acquire", Role.WORKER, acquire),
        route("renew", _renew),
        route("hand-in", _hand_in),
        route("submit", _submit),
        route("void", _void),
    ]


def _opened(call: ApiCall, request: Request) -> ExperimentStore:
    return call.find_served(request.query_params.get("of", ""))


def _look(records: ExperimentStore) -> tuple[Granted, bool]:
    it = records.experiment()
    granted = Granted(state=it.state, message=it.message, confirming=it.confirming)
    return granted, (it.state is State.RUNNING or it.confirming) and records.jobs.any_open()


def _renew(call: ApiCall, records: ExperimentStore, body: bytes) -> None:
    renewal = Renewal.read(body)
    if renewal.lease_s:
        records.jobs.renew(renewal.program, renewal.token, min(renewal.lease_s, call.lease_s))
    else:
        records.jobs.give_back(renewal.program, renewal.token)


def _hand_in(call: ApiCall, records: ExperimentStore, body: bytes) -> None:
    early = Submission.read(body)
    records.jobs.hand_in(early.program, early.token, early.evaluation.constructions)


def _submit(call: ApiCall, records: ExperimentStore, body: bytes) -> None:
    submission = Submission.read(body)
    records.jobs.complete(submission.program, submission.token, submission.evaluation)


def _void(call: ApiCall, records: ExperimentStore, body: bytes) -> None:
    attempts = range(records.experiment().attempts)
    if programs := [number for number in Doubted.read(body).programs if number in attempts]:
        records.attempts.void(programs)
        if records.experiment().state is State.COMPLETED:
            records.pause(_BROKEN)
