import os
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from cladist.core.home import store_location
from cladist.store.store import Store
from tests.dashboard import made
from tests.tools import require

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# A page looks for news five times as often, so that tests wait less.
HURRY = "{ const set = setTimeout; setTimeout = (it, ms) => set(it, ms === 1500 ? 300 : ms); }"
PATIENCE_MS = 120_000


@pytest.fixture
def store():
    with Store(store_location()) as store:
        yield store


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A dashboard, with its store. Tests add experiments under names of their own."""
    folder = tmp_path_factory.mktemp("site")
    environment = os.environ | {"CLADIST_HOME": str(folder)}
    location = folder / "cladist.db"
    with (
        Store(str(location)) as store,
        made.dashboard("--store", location, env=environment) as site,
    ):
        made.climb(store)
        made.planted(store)
        site.store = store
        yield site


# Playwright holds the thread's event loop, which other modules' tests need.
@pytest.fixture(scope="module")
def browser():
    path = require("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def refusals():
    """See ``page``."""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@contextmanager
def watched(browser, origin, *, refusals=False, **options):
    """Give a page, and fail if it logs an error or asks anything of another origin."""
    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.add_init_script(HURRY)
        page, faults, asked = context.new_page(), [], []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        context.on("request", lambda request: asked.append(request.url))
        yield page
    assert [it for it in faults if not (refusals and it.startswith("Failed to load"))] == []
    assert [
        url for url in asked if url.endswith("/sprung") or not url.startswith((origin, "data:"))
    ] == []


@pytest.fixture
def page(browser, site, request):
    """Chromium logs each refused request as an error, so a test that expects one says so."""
    refusals = "refusals" in request.fixturenames
    with watched(browser, site.url + "/", base_url=site.url, refusals=refusals) as page:
        page.goto(site.link)
        yield page
