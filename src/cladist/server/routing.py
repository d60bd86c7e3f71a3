"""HTTP routes that need a role."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from cladist.core.access import Role
from cladist.core.errors import InputError
from cladist.server.access import bearer
from cladist.server.calls import ApiCall
from cladist.server.faults import Fault
from cladist.server.service import Service
from cladist.wire.reading import MAX_BODY_BYTES, read_json
from cladist.wire.resources import Json

_BODY_TIMEOUT_S = 120


@dataclass(frozen=True, slots=True)
class Arguments:
    path: Mapping[str, str]
    query: Mapping[str, str]
    body: bytes


class GuardedRoute(Route):
    """A route whose work starts only for a token with its role."""

    def __init__(
        self,
        service: Service,
        label: str,
        verb: str,
        path: str,
        role: Role,
        work: Callable[[ApiCall, Request], Awaitable[Response]],
    ) -> None:
        async def endpoint(request: Request) -> Response:
            secret = bearer(request.headers.get("authorization"))
            result = await service.answer(label, secret, role, lambda call: work(call, request))
            return fault_response(result) if isinstance(result, Fault) else result

        super().__init__(path, endpoint, methods=[verb], name=label)
        self.verb = verb
        self.role = role


def json_route(
    service: Service,
    verb: str,
    path: str,
    role: Role,
    handler: Callable[[ApiCall, Arguments], object],
    most_bytes: int = MAX_BODY_BYTES,
) -> GuardedRoute:
    """Serve a blocking handler. It keeps to the caller's project by ``find`` and ``sees``."""

    def respond(call: ApiCall, arguments: Arguments) -> Response:
        return JSONResponse(handler(call, arguments))

    async def work(call: ApiCall, request: Request) -> Response:
        body = await read_bytes(request, most_bytes)
        arguments = Arguments(request.path_params, request.query_params, body)
        return await service.run(respond, call, arguments, writes=role is not Role.VIEWER)

    return GuardedRoute(service, f"{verb} {path}", verb, path, role, work)


async def read_body(request: Request) -> Json:
    return read_json(await read_bytes(request))


async def read_bytes(request: Request, most: int = MAX_BODY_BYTES) -> bytes:
    too_large = InputError(f"The request's body must be at most {most // 2**20} MiB.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_TIMEOUT_S):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise InputError("The request's body did not arrive.") from None
    return bytes(body)


def fault_response(fault: Fault) -> Response:
    headers = {"Retry-After": str(fault.retry_after_s)} if fault.retry_after_s else {}
    if fault.code == 401:
        headers["WWW-Authenticate"] = "Bearer"
    message = fault.message.encode(errors="replace").decode()
    error = {"code": fault.code, "message": message, "status": fault.status}
    return JSONResponse({"error": error}, fault.code, headers)
