"""Starts a server's parts, and stops them in order."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from ipaddress import ip_address

import uvicorn
from starlette.types import ASGIApp

from cladist.core.access import Grant
from cladist.core.errors import InputError
from cladist.core.extras import missing_extra
from cladist.server.access import Access
from cladist.server.models import check_offer
from cladist.server.offer import Offer
from cladist.server.rest import build_app
from cladist.server.service import Service
from cladist.server.tls import Identity
from cladist.store.store import Store
from cladist.store.tokens import Tokens

_GRACE_S = 5
_KEEP_ALIVE_S = 75


@dataclass(frozen=True, slots=True)
class HostingOptions:
    host: str = "127.0.0.1"
    port: int = 0
    grpc_port: int | None = None
    lease_s: float = 3600
    tokens: Mapping[str, Grant] = field(default_factory=dict)
    identity: Identity | None = None
    google_clients: bool = False


@dataclass(frozen=True, slots=True)
class Running:
    service: Service
    url: str
    grpc_address: str | None
    loopback: bool


@asynccontextmanager
async def serving(store: Store, offer: Offer, options: HostingOptions) -> AsyncIterator[Running]:
    """Serve until the block ends. The model calls in flight are then waited for and stored."""
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(bind(options.host, options.port))
        address, tokens = listener.getsockname()[0], Tokens(store)
        loopback = ip_address(address).is_loopback
        if not (loopback or options.tokens or tokens.live()):
            raise InputError(
                f"Without tokens, the server listens only on loopback, and not on {options.host}. "
                "Add --token, or first run: ae token create --role admin"
            )
        await check_offer(offer)
        access = Access(tokens, options.tokens, loopback=loopback)
        service = Service(store, offer, access, options.lease_s)
        stack.callback(service.close)

        grpc_address = None
        host = "localhost" if ip_address(address).is_unspecified else options.host
        if options.grpc_port is not None:
            port = await _start_grpc(service, _joined(address, options.grpc_port), options, stack)
            grpc_address = _joined(host, port)
        app = build_app(service, google_clients=options.google_clients)
        await stack.enter_async_context(serving_http(app, listener, options.identity))
        supervising = asyncio.create_task(_supervise(service, asyncio.current_task()))
        scheme = "https" if options.identity else "http"
        try:
            url = f"{scheme}://{_joined(host, listener.getsockname()[1])}"
            yield Running(service, url, grpc_address, loopback)
        finally:
            service.supervisor.close()
            await supervising


async def _supervise(service: Service, host: asyncio.Task[object] | None) -> None:
    try:
        await service.supervisor.run()
    except Exception:
        if host:  # a server with no engines would look healthy, and serve nothing
            host.cancel()
        raise


@contextmanager
def bind(host: str, port: int) -> Iterator[socket.socket]:
    """Take an address. Nothing can connect until it is served."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, port))
        except (OSError, OverflowError, TypeError) as error:
            raise InputError(
                f"Cannot listen on {_joined(host, port)}: {error}. Choose another --port or --host."
            ) from None
        yield listener


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the command handles them


@asynccontextmanager
async def serving_http(
    app: ASGIApp, listener: socket.socket, identity: Identity | None = None
) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        ssl_certfile=identity.certificate if identity else None,
        ssl_keyfile=identity.key if identity else None,
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=_GRACE_S,
    )
    server = _Uvicorn(config)
    listener.listen(config.backlog)
    running = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await running


async def _start_grpc(
    service: Service, address: str, options: HostingOptions, stack: AsyncExitStack
) -> int:
    try:
        from cladist.server.rpc import start_grpc
    except ImportError:
        raise missing_extra("grpc", "gRPC") from None
    server, port = await start_grpc(service, address, options.identity)
    stack.push_async_callback(server.stop, _GRACE_S)
    return port


def _joined(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
