"""Live runs, watched and steered in a real Chromium."""

import shlex
import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from cladist.core.access import Grant, Role
from cladist.core.experiment import State, Stop
from cladist.server import tls
from cladist.store.store import Store
from cladist.store.tokens import Tokens
from tests.dashboard import made
from tests.dashboard.conftest import press, watched
from tests.dashboard.made import VIEWS, making, scored
from tests.llm.server import model_server
from tests.runs import ae, ae_process, counting, model_flags, wait_until, write_task
from tests.server.servers import ADMIN, Rest, server

LOCAL = {"scorer": {"root": "/", "script": "/evaluator.py"}}


def type_hint(page, text):
    press(page, "Add a hint")
    page.get_by_role("textbox").fill(text)


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")


@pytest.mark.timeout(600)
def test_a_live_run_is_watched_steered_stopped_and_resumed(page, site, tmp_path, refusals):
    allowed, reply, errors = threading.Semaphore(0), counting(), threading.Event()
    task, store = write_task(tmp_path / "task"), site.store
    flags = ["--name=live", "--max-programs=5", "--concurrency=1", "--workers=1"]
    state, lead = page.locator("h1 .pill"), page.locator(".lead + p")
    notices, failures = page.locator("#notices"), iter([503] * 3)

    def script(prompt):
        errors.wait(300)
        return next(failures, None) or (allowed.acquire(timeout=300) and reply(prompt))

    with (
        model_server(script) as models,
        ae_process(
            "--store", store.database.label, "run", task, *flags, *model_flags(models)
        ) as run,
    ):
        wait_until(lambda: models.requests)
        page.goto("/experiments/live/failures")
        expect(notices).to_contain_text("Waiting for 1 model call")
        expect(notices).to_contain_text("1 of 5 programs")
        errors.set()
        for words in ("failed on try 3", "scripted 503", "The run pauses if it fails for another"):
            expect(notices).to_contain_text(words)
        expect(state).to_have_text("Waiting")
        expect(page.locator("#view h2")).to_have_text("The model's calls fail")

        page.goto("/experiments/live")
        page.evaluate("window.loadedOnce = true")
        expect(lead).to_contain_text("stays at 1")
        type_hint(page, "Try a prime.")
        allowed.release()
        expect(lead).to_contain_text("1 → 2")
        expect(state).to_have_text("Running")
        wait_until(lambda: len(models.requests) == 5)
        press(page, "Add the hint")
        expect(page.locator(".hints .said")).to_have_text("Try a prime.")
        press(page, "Stop")
        expect(state).to_have_text("Stopping")
        allowed.release()
        expect(state).to_have_text("Paused")
        assert run.wait() == 0

        def resume():
            press(page, "Resume")
            press(page, "Resume now")

        records, evaluator = store.find("live"), (task / "evaluator.py").read_text()
        elapsed_s = records.experiment().elapsed_s
        (task / "evaluator.py").write_text("raise ValueError('No data today.')\n" + evaluator)
        press(page, "Resume")
        page.get_by_label("Programs").fill("6")
        press(page, "Resume now")
        expect(notices).to_contain_text("No data today.")
        expect(notices).not_to_contain_text("Traceback")
        assert records.experiment().elapsed_s == elapsed_s

        (task / "evaluator.py").write_text(evaluator)
        allowed.release(20)
        resume()  # which still has the limit that was typed
        expect(state).to_have_text("Completed")
        expect(page.get_by_label("The answer")).to_contain_text("Confirmed")
        expect(page.get_by_label("The answer")).to_contain_text("6 programs")
        assert "Try a prime." in models.prompts[-1]
        assert page.evaluate("window.loadedOnce")

        calls = len(models.requests)
        with records.scope.change() as change:
            change.set(confirmation=None)
        expect(page.get_by_label("The answer")).to_contain_text("Unconfirmed")
        press(page, "Resume")
        press(page, "Only confirm the gain")
        expect(page.get_by_label("The answer")).to_contain_text("Confirmed")
        expect(state).to_have_text("Completed")
        assert len(models.requests) == calls


def test_a_hint_is_stored_once_acknowledged_reported_and_withdrawn(page, site, refusals):
    with making(site.store, "hinted", scored(1)) as it:
        page.goto("/experiments/hinted")
        type_hint(page, "x" * 4001)
        press(page, "Add the hint")
        expect(page.get_by_role("alert")).to_have_text("A hint needs 1 to 4,000 characters.")
        expect(page.get_by_role("textbox")).to_have_value("x" * 4001)
        page.get_by_role("textbox").fill("First line\nand second")
        page.get_by_role("button", name="Add the hint").dblclick()
        expect(page.get_by_role("status")).to_contain_text("The hint is stored.")
        assert it.records.experiment().hints == ("First line\nand second",)

        on_store = ("--store", site.store.database.label, "experiment")
        for text in ("From\r\na terminal \x1b", "Keep this"):
            ae(*on_store, "hint", "hinted", text)
        expect(page.locator(".hints li")).to_have_count(3)
        for report in ("report", "markdown"):
            assert "Keep this" in page.request.get(f"/experiments/hinted/{report}").text()
        page.get_by_role("button", name="Withdraw").nth(1).dblclick(delay=300)
        expect(page.get_by_role("status")).to_contain_text("withdrawn")
        left = ae(*on_store, "hints", "hinted", "--withdraw", 1, "--json").json
        assert left == ["Keep this"]
        expect(page.locator(".hints .said")).to_have_text(left)


def test_resume_offers_room_in_every_spent_limit_and_refuses_a_spent_one(page, site, refusals):
    model = {"name": "openai:small", "base_url": "http://127.0.0.1:9/v1"}
    budget = {"max_programs": 1, "max_calls": 3, "max_cost": 0.8, "max_duration": 900}
    task = LOCAL | {"settings": {"models": [model], "budget": budget}}
    ended = Stop(State.COMPLETED, "max_cost")
    with making(site.store, "spent", scored(1), task=task, stop=ended) as it:
        for score in (2, 3, 4):
            it.attempt(scored(score))
    page.goto("/experiments/spent")
    press(page, "Resume")
    for label, used, offer in [
        ("Programs", "4 programs", "8"),
        ("Model calls", "3 calls", "6"),
        ("Dollars", "$0.75", "1.6"),
        ("Seconds", "second", "900"),
        ("Target score", "4", ""),
    ]:
        expect(page.get_by_role("row", name=label)).to_contain_text(used)
        expect(page.get_by_label(label, exact=True)).to_have_value(offer)
    for label, value in (("Programs", "4"), ("Dollars", "0.8"), ("Target score", "3")):
        page.get_by_label(label, exact=True).fill(value)
    press(page, "Resume now")
    for words in ("already used 4 programs", "limit of $0.80 ended it", "already reached 4"):
        expect(page.get_by_role("alert")).to_contain_text(words)
    expect(page.get_by_label("Programs", exact=True)).to_have_value("4")
    expect(page.get_by_role("button", name="Only confirm the gain")).to_be_visible()
    assert it.records.task().settings.budget.max_programs == 1


@pytest.mark.parametrize(
    ("name", "task", "words"),
    [
        ("served", {}, "belongs to a server"),
        (
            "keyless",
            LOCAL | {"settings": {"models": [{"name": "openai:small", "key_env": "NEVER_SET"}]}},
            "set the environment variable NEVER_SET",
        ),
    ],
)
def test_whoever_cannot_resume_is_told_before_stopping(page, site, name, task, words):
    with making(site.store, name, scored(1), task=task, stop=None) as it:
        page.goto(f"/experiments/{name}")
        press(page, "Stop")
        expect(page.locator("#stop")).to_contain_text(words)
        expect(page.locator("#stop")).to_contain_text(f"ae experiment resume {name}")
        assert it.records.experiment().state is State.RUNNING
        press(page, "Stop anyway")
        expect(page.locator("h1 .pill")).to_have_text("Stopping")


def test_on_postgresql_a_restart_loses_nothing_and_each_trouble_is_named(browser, postgres_url):
    with Store(postgres_url) as store, ExitStack() as stack:
        records = made.climb(store)
        with made.dashboard("--store", postgres_url) as first:
            options = {"base_url": first.url, "refusals": True}
            page = stack.enter_context(watched(browser, first.url, **options))
            page.goto(first.link)
            for view in VIEWS:
                assert page.goto(f"/experiments/climb{view}").ok
            expect(page.locator("#view")).to_contain_text("Index 41 is out of range.")
            type_hint(page, "Worth keeping")
        offline = page.locator("#offline")
        expect(offline).to_contain_text("The dashboard does not answer")

        with made.dashboard("--store", postgres_url, port=first.url.rpartition(":")[2]) as second:
            expect(offline).to_contain_text("You are no longer signed in")
            press(page, "Add the hint")
            page.locator("#hint").get_by_role("link", name="Sign in again").click()
            sign_in(page, "a wrong key")
            expect(page.get_by_role("alert")).to_contain_text("not this dashboard's key")
            sign_in(page, second.link)
            page.wait_for_url("**/climb/failures")
            press(page, "Add a hint")
            press(page, "Add the hint")
            wait_until(lambda: records.experiment().hints == ("Worth keeping",))
            expect(offline).to_be_hidden()
            store.delete(records.id)
            expect(offline).to_contain_text("has been deleted")


def test_without_scripts_a_lost_sign_in_gives_the_hint_back(browser, site):
    options = {"java_script_enabled": False, "base_url": site.url, "refusals": True}
    with watched(browser, site.url, **options) as page:
        page.goto(site.link)
        page.goto("/experiments/climb/spend")
        type_hint(page, "Worth keeping")
        page.context.clear_cookies()
        press(page, "Add the hint")
        expect(page.get_by_label("What you typed")).to_have_value("Worth keeping")
        sign_in(page, site.link)
        page.wait_for_url("**/climb/spend")


def test_a_served_run_names_its_failing_model_and_then_its_missing_server(page, site):
    failing = model_server(lambda prompt: 503)
    with failing as models:
        with server(
            site.store.database.label, f"name=openai:mock,base_url={models.url}"
        ) as running:
            name = site.store.find(Rest(running).running()).experiment().nickname
            page.goto(f"/experiments/{name}")
            notices = page.locator("#notices")
            expect(notices).to_contain_text("The run pauses if it fails for another")
            expect(notices).not_to_contain_text("scripted")  # that is for the server's operator
        site.store.find(name).start("resume", list(State))
        expect(notices).to_contain_text("Waiting for a server")


def test_the_command_for_a_missing_worker_works_as_it_is_shown(browser, tmp_path):
    evaluator = "def score(program):\n    return program.call('value') * len(program.params['w'])\n"
    task = write_task(tmp_path / "task", evaluator)
    with server(tmp_path / "store.db", tokens={}) as running, watched(browser, running.url) as page:
        flags = ["--name=far", "--param=w=two words", "--max-programs=2", "--workers=1"]
        with ae_process("--server", running.url, "run", task, *flags) as run:
            assert run.wait() == 0, run.stderr.read()
        page.goto(f"{running.url}/experiments/far")
        press(page, "Resume")
        press(page, "Resume now")
        expect(page.get_by_role("status")).to_have_text("Resuming, up to 4 programs.")
        words = shlex.split(page.locator("#notices code").inner_text())
        with ae_process(*(task if word == "TASK" else word for word in words[1:])):
            expect(page.locator("h1 .pill")).to_have_text("Completed")
        expect(page.get_by_label("The answer")).to_contain_text("4 programs")


def test_over_tls_a_resumed_run_says_that_it_waits_for_a_worker(browser, tmp_path):
    identity = tls.generated(tmp_path, "127.0.0.1")
    with server(tmp_path / "store.db") as plain:
        name = Rest(plain).running()
    with (
        server(tmp_path / "store.db", identity=identity) as running,
        watched(browser, running.url, ignore_https_errors=True, refusals=True) as page,
    ):
        store = running.service.store
        nickname = store.find(name).experiment().nickname
        token, secret = Tokens(store).create(Grant(Role.EDITOR))
        page.goto(f"{running.url}/experiments/{nickname}")
        sign_in(page, secret)
        state = page.locator("h1 .pill")
        press(page, "Stop")
        expect(state).to_have_text("Paused")
        [cookie] = page.context.cookies()
        assert running.url.startswith("https:") and cookie["secure"] and cookie["httpOnly"]
        press(page, "Resume")
        press(page, "Resume now")
        command = f"ae worker {nickname} TASK --server {running.url}"
        expect(page.locator("#notices")).to_contain_text("Waiting for a worker")
        expect(page.locator("#notices code").first).to_have_text(command)
        expect(state).to_have_text("Waiting")

        Tokens(store).revoke(token.id)
        page.get_by_role("link", name="Sign in again").click()
        sign_in(page, ADMIN)
        with making(store, "local", scored(1), task=LOCAL):
            expect(state).to_have_text("Waiting")
            page.goto(f"{running.url}/experiments/local")
            press(page, "Stop")
            expect(page.locator("#stop")).to_contain_text("the server cannot resume it")
        assert page.request.post(f"{running.url}/experiments/local/resume").status == 400
