"""What both transports share: admission, access, the handlers' threads, and metrics."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from cladist.core.access import Grant, Role, project_of
from cladist.core.errors import InputError
from cladist.core.experiment import Experiment
from cladist.core.policy import FULL
from cladist.server import runs
from cladist.server.access import Access
from cladist.server.calls import ApiCall
from cladist.server.faults import Fault, Overloaded, fault_of
from cladist.server.methods import HANDLERS, experiments, leases
from cladist.server.offer import Offer
from cladist.server.supervisor import EngineHost
from cladist.store.store import Store
from cladist.wire import alphaevolve_pb2 as pb
from cladist.wire.methods import Method
from cladist.wire.reading import fill
from cladist.wire.resources import Json, duration
from cladist.wire.runs import ResumedRun

T = TypeVar("T")

MAX_IN_FLIGHT = 512
_READERS = 4
_MAX_NAME_BYTES = 1024


class Service:
    def __init__(self, store: Store, offer: Offer, access: Access, lease_s: float) -> None:
        self.store = store
        self.access = access
        self.supervisor = EngineHost(store, offer)
        self.metrics = registry = CollectorRegistry()
        self._offer = offer
        self._lease_s = lease_s
        self._in_flight = 0
        # A long listing must not hold up submissions, which SQLite takes on one thread.
        self._readers = ThreadPoolExecutor(_READERS, thread_name_prefix="reader")
        self._requests = Counter(
            "cladist_requests", "Answered requests.", ["method", "status"], registry=registry
        )
        self._latency = Histogram(
            "cladist_request_seconds", "Time to answer.", ["method"], registry=registry
        )
        for name, text, read in (
            ("requests_in_flight", "Requests under way.", lambda: self._in_flight),
            ("experiments_owned", "Engines on this server.", lambda: len(self.supervisor.owned)),
        ):
            Gauge(f"cladist_{name}", text, registry=registry).set_function(read)
        ProcessCollector(registry=registry)

    def close(self) -> None:
        self._readers.shutdown()

    async def answer(
        self, label: str, secret: str | None, role: Role, work: Callable[[ApiCall], Awaitable[T]]
    ) -> T | Fault:
        """Do a request's work if there is room and its token has the role."""
        started, status = time.monotonic(), "CANCELLED"
        self._in_flight += 1
        try:
            if self._in_flight > MAX_IN_FLIGHT:
                raise Overloaded("The server has too many requests under way. Try again.")
            grant = await self.identify(secret)
            grant.require(role)
            result, status = await work(self._call(grant)), "OK"
            return result
        except Exception as error:  # noqa: BLE001 (an unexpected one is logged)
            fault = fault_of(error)
            status = fault.status
            return fault
        finally:
            self._in_flight -= 1
            self._requests.labels(label, status).inc()
            self._latency.labels(label).observe(time.monotonic() - started)

    async def identify(self, secret: str | None) -> Grant:
        return await self.read(self.access.identify, secret)

    async def read(self, function: Callable[..., T], *args: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._readers, function, *args)

    async def run(self, handler: Callable[..., T], call: ApiCall, *args: Any, writes: bool) -> T:
        if not writes:
            return await self.read(handler, call, *args)
        result = await self.store.run(handler, call, *args)
        for id in call.opened:
            self.supervisor.wake(id)
        return result

    async def dispatch(self, method: Method, call: ApiCall, request: Any) -> Json:
        """Run one of the API's methods, within the caller's project."""
        if method.name_field:
            name = getattr(request, method.name_field)
            _check_name(method, name)
            if name.startswith("projects/"):
                call.grant.require_project(project_of(name))
        handler = HANDLERS[method.name][1]
        if handler is not leases.acquire:
            return await self.run(handler, call, request, writes=method.verb != "GET")
        # Idle workers poll. That must not keep the store's writer from the engines, or wake them.
        has_work = await self.read(leases.has_work, call, request)
        return await self.store.run(handler, call, request) if has_work else {}

    async def resume(
        self, grant: Grant, experiment: Experiment, budget: Mapping[str, float]
    ) -> None:
        """Resume for the dashboard, which has checked the grant."""
        if experiment.policy is FULL:
            run, records = (
                ResumedRun(changes={"budget": dict(budget)}),
                self.store.open(experiment.id),
            )
            await self.run(runs.resume, self._call(grant), records, run, writes=True)
            return
        if unknown := set(budget) - {"max_programs", "max_duration"}:
            raise InputError(f"A server's experiment has no {unknown.pop()}. Raise max_programs.")
        request = pb.ResumeExperimentRequest(name=experiment.name)
        given = {
            name: duration(it) if name == "max_duration" else it for name, it in budget.items()
        }
        fill(request.run_settings, given)
        await self.run(experiments.resume, self._call(grant), request, writes=True)

    def _call(self, grant: Grant) -> ApiCall:
        return ApiCall(grant, self.store, self._offer, self._lease_s)


def _check_name(method: Method, name: str) -> None:
    pattern = re.sub(r"\{\w+\}", r"[^/\\x00-\\x1f]+", method.name_pattern)
    if len(name.encode()) > _MAX_NAME_BYTES or not re.fullmatch(pattern, name):
        raise InputError(
            f"{method.name_field} must look like {method.name_pattern}, "
            f"in at most {_MAX_NAME_BYTES} bytes."
        )
