"""``ae serve``."""

import asyncio
import logging
import os
import signal
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from cladist.cli import output
from cladist.cli.context import context
from cladist.core.access import Grant, Role
from cladist.core.errors import InputError
from cladist.core.home import home, store_location
from cladist.core.text import printable
from cladist.llm.providers import EXAMPLE_MODEL
from cladist.llm.spec import parse_spec
from cladist.server import google_clients, tls
from cladist.server.hosting import HostingOptions, Running, serving
from cladist.server.offer import FAST_NAMES, STRONG_NAMES, Offer, make_offer, read_settings
from cladist.store.store import Store


@Parameter(name="*", group=Group("Server", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class ServeFlags:
    host: str = "127.0.0.1"
    """The address to listen on. Beyond loopback, the server needs tokens."""
    port: int = 8080
    """0 takes any free port."""
    grpc_port: int | None = None
    """Serve gRPC too, on this port."""
    model: list[str] | None = None
    """As for ae run. The Flash names go to the first one, and the Pro names to the last."""
    base_url: str | None = None
    """The server of the openai: models."""
    config: Path | None = None
    """Models by name, and spend caps (default: server.toml in CLADIST_HOME)."""
    token: Annotated[str | None, Parameter(env_var="CLADIST_ADMIN_TOKEN")] = None
    """An admin's bearer token. With it, every request needs a token."""
    lease_seconds: float = 3600
    """How long a worker may keep a candidate without renewing its lease."""
    tls: bool = False
    """Serve HTTPS, with a generated certificate."""
    tls_cert: Path | None = None
    """Serve HTTPS, with this PEM certificate."""
    tls_key: Path | None = None
    """That certificate's PEM key."""
    google_clients: bool = False
    """Set up TLS, a token and a credentials file for Google's clients, and print their lines."""


def serve(flags: ServeFlags = ServeFlags()) -> int:
    """Serve the AlphaEvolve API. The server proposes programs, and its clients evaluate them."""
    default = home() / "server.toml"
    settings = read_settings(
        flags.config or (default if default.exists() else None), flags.base_url
    )
    offer = make_offer(settings, [parse_spec(spec) for spec in flags.model or ()])
    options = _options(flags)
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    with Store(store_location(context.store)) as store:
        return asyncio.run(_serve(store, replace(offer, private=store.database.files), options))


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _folder() -> Path:
    return home() / "server"


def _options(flags: ServeFlags) -> HostingOptions:
    if not 0 < flags.lease_seconds <= 30 * 86400:
        raise InputError("--lease-seconds must be above 0, and at most 30 days.")
    if not 0 <= (flags.grpc_port or 0) < 2**16:
        raise InputError("--grpc-port must be from 0 to 65535.")
    tokens = {}
    if flags.token is not None:
        if not (flags.token.isascii() and flags.token.isprintable() and flags.token.strip()):
            raise InputError("--token must not be empty, and takes printable ASCII only.")
        tokens[flags.token.strip()] = Grant(Role.ADMIN)
    elif flags.google_clients:
        tokens[google_clients.kept_token(_folder())] = Grant(Role.EDITOR)
    identity = None
    if flags.tls_cert or flags.tls_key:
        identity = tls.checked(flags.tls_cert, flags.tls_key)
    elif flags.tls or flags.google_clients:
        identity = tls.generated(_folder(), flags.host)
    return HostingOptions(
        host=flags.host,
        port=flags.port,
        grpc_port=flags.grpc_port,
        lease_s=flags.lease_seconds,
        tokens=tokens,
        identity=identity,
        google_clients=flags.google_clients,
    )


async def _serve(store: Store, offer: Offer, options: HostingOptions) -> int:
    loop = asyncio.get_running_loop()
    code: asyncio.Future[int] = loop.create_future()

    def on_signal(exit_code: int) -> None:
        if code.done():
            os._exit(output.INTERRUPTED)  # what the store has committed is safe
        code.set_result(exit_code)

    async with serving(store, offer, options) as running:
        loop.add_signal_handler(signal.SIGINT, on_signal, output.INTERRUPTED)
        loop.add_signal_handler(signal.SIGTERM, on_signal, 0)
        _announce(running, offer, options)
        await code
        output.note("Stopping, once the model calls in flight are stored. Ctrl-C stops at once.")
    return code.result()


def _announce(running: Running, offer: Offer, options: HostingOptions) -> None:
    url, identity = running.url, options.identity
    output.note(f"Serving {running.service.store.database.label} at {url}")
    if running.grpc_address:
        output.note(f"gRPC: {running.grpc_address}")
    if identity:
        output.note(f"Certificate: {identity.certificate}")
    elif not running.loopback:
        output.note("WARNING: tokens and code travel in the clear. Add --tls, or a proxy with TLS.")
    if running.service.access.is_open():
        output.note("No token is needed, so every user of this machine can use the server.")
    output.note(_about_models(offer))

    variables, lines = {}, [url]
    if options.google_clients and identity:
        variables = google_clients.set_up(_folder(), url, next(iter(options.tokens)), identity)
        lines = google_clients.lines_to_paste(url, variables)
    found = {
        "url": url,
        "grpc": running.grpc_address,
        "certificate": identity and str(identity.certificate),
        "environment": variables,
    }
    output.result(found, "\n".join(lines))
    sys.stdout.flush()


def _about_models(offer: Offer) -> str:
    if not offer.models:
        return (
            "No model is configured, so every model name gets the model-free search, and nothing "
            f"is spent. A model finds far more. Add one, as in --model {EXAMPLE_MODEL}."
        )
    shown = dict.fromkeys([offer.settings.default_model, FAST_NAMES[0], STRONG_NAMES[1]])
    lines = [f"{name} is {offer.models[name].name}" for name in [*shown | offer.settings.models]]
    if any(spec.weight for spec in offer.models.values()):
        lines.append("A weight has no effect here: each experiment's config gives its own.")
    return "\n".join(lines)
