"""``ae dashboard``."""

import asyncio
import secrets
import signal
import sys
from typing import Annotated
from urllib.parse import urlencode

from cyclopts import Parameter
from starlette.applications import Starlette

from cladist.cli import output
from cladist.cli.context import context
from cladist.cli.sources import connect, is_remote, open_store
from cladist.core.home import store_location
from cladist.dashboard.app import Dashboard
from cladist.dashboard.local import LocalResumer, key_holders, only_local
from cladist.server.hosting import bind, serving_http
from cladist.server.origin import SameOrigin
from cladist.store.store import Store


def dashboard(
    experiment: Annotated[str | None, Parameter(help="The experiment to open first.")] = None,
    /,
    *,
    port: Annotated[int, Parameter(help="0 takes any free port.")] = 8765,
) -> int:
    """Serve this machine's experiments to a browser, on loopback, or link to a server's."""
    if is_remote():
        return _link(experiment)
    with open_store() as store:
        first = f"/experiments/{store.find(experiment).experiment().nickname}" if experiment else ""
        return asyncio.run(_serve(store, port, first))


def _link(experiment: str | None) -> int:
    from cladist.client.catalog import RemoteCatalog

    with connect() as server:
        catalog = RemoteCatalog(server)
        link = catalog.page(catalog.experiment(experiment)) if experiment else server.url
    output.note(
        "The server has the dashboard. If it asks, sign in with your token.\n"
        "For this machine's experiments, add --server none"
    )
    output.result({"url": server.url, "link": link}, link)
    return 0


async def _serve(store: Store, port: int, first: str) -> int:
    key = secrets.token_urlsafe(24)
    resume = LocalResumer(store, store_location(context.store))
    routes = Dashboard(store, key_holders(key), resume, only_local).routes()
    app = SameOrigin(Starlette(routes=routes), is_open=lambda: True)
    codes: asyncio.Queue[int] = asyncio.Queue()
    for number, code in ((signal.SIGINT, output.INTERRUPTED), (signal.SIGTERM, 0)):
        asyncio.get_running_loop().add_signal_handler(number, codes.put_nowait, code)
    with bind("127.0.0.1", port) as listener:
        async with serving_http(app, listener):
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            query = urlencode({"token": key} | ({"next": first} if first else {}), safe="/")
            link = f"{url}/sign-in?{query}"
            output.note(
                f"Serving {store.database.label} at {url}. Ctrl-C ends this, and no experiment.\n"
                "Open this link, which holds its key:"
            )
            output.result({"url": url, "link": link}, link)
            sys.stdout.flush()
            return await codes.get()
