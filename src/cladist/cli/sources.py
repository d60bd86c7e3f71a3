"""Where a command finds the experiments: in this machine's store, or on a server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cladist.cli import output
from cladist.cli.context import context
from cladist.client.profiles import Profile
from cladist.client.target import NO_SERVER, resolve, server_url
from cladist.core.errors import InputError
from cladist.core.home import store_location

if TYPE_CHECKING:  # a command needs the database's library or the HTTP client, and never both
    from cladist.client.catalog import RemoteCatalog
    from cladist.client.connection import ServerConnection
    from cladist.report.catalog import Catalog
    from cladist.store.store import Store

_NEEDS_SERVER = """This command works with a server, and none is set. To have one on this machine:
  ae serve --model openai:gpt-6.1-sol             # in another terminal; the model is optional
  ae config --server http://127.0.0.1:8080
Or do it all in one step with no server, also for a task in Google's format:
  ae run FOLDER --max-programs 20"""


def target(*, quiet: bool = False) -> Profile:
    """Return the settings in effect. Their ``server`` is None where the store is meant."""
    server = context.server
    if context.store and server and server_url(server):
        raise InputError("Give --store or --server, and not both.")
    by_variable = os.environ.get("CLADIST_STORE") and not os.environ.get("CLADIST_SERVER")
    if server is None and (context.store or by_variable):
        server = NO_SERVER
    flags = {"server": server, "project": context.project, "location": context.location}
    return resolve(flags, (lambda _: None) if quiet else output.note)


def is_remote() -> bool:
    return target(quiet=True).server is not None


def connect() -> "ServerConnection":
    from cladist.client.connection import ServerConnection

    found = target()
    if found.server is None:
        raise InputError(_NEEDS_SERVER)
    return ServerConnection(found, output.note if context.verbose else None)


def open_store(*, inline: bool = False) -> "Store":
    from cladist.store.store import Store

    if server := target().server:
        raise InputError(
            f"This works on a store, and not through the server {server}. "
            f"For this machine's store, add --server {NO_SERVER}"
        )
    return Store(store_location(context.store), inline=inline)


@contextmanager
def open_catalog() -> Iterator["Catalog | RemoteCatalog"]:
    if is_remote():
        from cladist.client.catalog import RemoteCatalog

        with connect() as server:
            yield RemoteCatalog(server)
    else:
        from cladist.report.catalog import Catalog

        with open_store() as store:
            yield Catalog(store)
