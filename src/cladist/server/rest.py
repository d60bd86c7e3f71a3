"""The service over HTTP."""

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from cladist.core.access import Role
from cladist.core.errors import StoreError
from cladist.dashboard.app import Dashboard
from cladist.server.calls import ApiCall
from cladist.server.catalog_routes import catalog_routes
from cladist.server.faults import Fault, fault_of
from cladist.server.methods import HANDLERS
from cladist.server.openapi import openapi
from cladist.server.origin import SameOrigin
from cladist.server.routing import GuardedRoute, fault_response, read_body
from cladist.server.service import Service
from cladist.server.work_routes import work_routes
from cladist.store.tokens import Tokens
from cladist.wire.methods import METHODS, Method
from cladist.wire.reading import fill, fill_from_query


def build_app(service: Service, *, google_clients: bool = False) -> Starlette:
    routes: list[BaseRoute] = [
        *(_method_route(service, method, google_clients) for method in METHODS),
        *_operator_routes(service),
        *catalog_routes(service),
        *work_routes(service),
        *Dashboard(service.store, service.access.identify, service.resume).routes(),
    ]
    app = Starlette(
        routes=routes,
        middleware=[Middleware(SameOrigin, is_open=service.access.is_open)],
        exception_handlers={404: _no_route, 405: _no_route},
    )
    app.router.redirect_slashes = False
    return app


def _method_route(service: Service, method: Method, google_clients: bool) -> GuardedRoute:
    async def work(call: ApiCall, http: Request) -> Response:
        request, body = method.request(), await read_body(http)
        fill_from_query(request, http.query_params)
        if method.body:
            fill(request if method.body == "*" else getattr(request, method.body), body)
        if method.name_field:
            setattr(request, method.name_field, method.name_pattern.format_map(http.path_params))
        result = await service.dispatch(method, call, request)
        # On a 204, which Google documents, Google's own library logs an error at every poll.
        if method.name == "AcquirePrograms" and not result and not google_clients:
            return Response(status_code=204)
        return JSONResponse([result] if method.streams else result)

    role = HANDLERS[method.name][0]
    return GuardedRoute(service, method.name, method.verb, method.path, role, work)


def _operator_routes(service: Service) -> list[Route]:
    async def health(_: Request) -> Response:
        try:
            await service.read(Tokens(service.store).ever_issued)  # any query shows the store
        except StoreError as error:
            return fault_response(fault_of(error))
        return JSONResponse({"status": "SERVING"})

    async def metrics(call: ApiCall, _: Request) -> Response:
        call.grant.require_project(None)
        return Response(generate_latest(service.metrics), media_type=CONTENT_TYPE_LATEST)

    async def document(_: Request) -> Response:
        return JSONResponse(openapi())

    return [
        Route("/healthz", health),
        Route("/openapi.json", document),
        GuardedRoute(service, "Metrics", "GET", "/metrics", Role.VIEWER, metrics),
    ]


async def _no_route(request: Request, _: Exception) -> Response:
    message = f"There is no route {request.method} {request.scope['path']:.1024}."
    return fault_response(Fault(404, "NOT_FOUND", message))
