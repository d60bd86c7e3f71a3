"""The pages in a real Chromium. Every test also fails on a console error or an outside request."""

import re
import threading

import pytest
from playwright.sync_api import expect

from cladist.core.experiment import Confirmation, Gain, State, Stop
from cladist.core.task import Task
from cladist.core.text import printable
from cladist.report.document import html_report
from cladist.runner.result import result_of
from tests.dashboard.conftest import watched
from tests.dashboard.made import CRASH, VIEWS, making, scored, trap
from tests.llm.server import model_server
from tests.runs import ae_process, counting, model_flags, wait_until, write_task

OVERFLOWS = "document.documentElement.scrollWidth > innerWidth"


def column(page, index):
    return page.locator(f"#view tbody td:nth-child({index}) a").all_inner_texts()


def assert_text_stayed_text(page):
    assert page.locator(".sprung, body script").count() == 0
    assert page.evaluate("window.sprung") is None
    text = page.locator("html").text_content()
    assert not re.search("[\x1b\u202e]", text)
    return text


def test_the_first_screen_gives_the_answer(page):
    page.get_by_role("link", name="climb").click()
    answer = page.get_by_label("The answer").inner_text()
    for words in (
        "+90.0%",
        "10 → 19",
        "Confirmed",
        "Gain of +8 to +10 (99% interval)",
        "$1.75",
        "7 calls",
    ):
        assert words in answer
    assert page.locator("#change .added").all_inner_texts()[0].strip() == "VALUE = 6"
    assert page.locator(".series circle").count() == 4
    page.get_by_role("link", name="Dollars").click()
    expect(page.get_by_role("img", name="score against Dollars")).to_be_visible()
    assert page.url.endswith("?against=cost")


def test_every_view_opens_from_its_link(page):
    page.goto("/experiments/climb")
    expected = {
        "Programs": "Cache the lookups",
        "Lineage": "The family of #6",
        "Population": "Pareto front",
        "Spend": "edit: rewrite",
        "Failures": "Index 41 is out of range.",
    }
    for tab, words in expected.items():
        page.get_by_label("Views").get_by_role("link", name=tab).click()
        expect(page.locator("#view")).to_contain_text(words)
    page.get_by_role("link", name="2", exact=True).click()
    expect(page.get_by_text("One cause of failure")).to_be_visible()
    assert column(page, 1) == ["#5", "#2"]
    page.get_by_role("link", name="#5").click()
    for words in ("Failed the evaluation gate", "What changed", "Prompt", "A reply.", "VALUE = 5"):
        expect(page.locator("#view")).to_contain_text(words)

    page.goto("/")
    for name in ("climb", "planted"):
        page.get_by_label(f"Compare {name}").check()
    page.get_by_role("button", name="Compare selected").click()
    expect(page.locator(".series")).to_have_count(2)


def test_the_table_is_sorted_and_searched_by_keyboard(page):
    page.goto("/experiments/climb/programs")
    assert column(page, 1) == ["#6", "#4", "#1", "#3", "#0", "#2", "#5"]
    page.keyboard.press("Tab")
    expect(page.get_by_text("Skip to the content")).to_be_focused()
    with page.expect_navigation():
        page.get_by_role("link", name="Score").press("Enter")
    assert column(page, 1) == ["#0", "#3", "#1", "#4", "#6", "#2", "#5"]
    page.get_by_role("searchbox").fill("HEA")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert column(page, 1) == ["#4", "#6"]


def test_markup_stays_text_in_every_view_and_none_is_too_wide_for_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    views = [*VIEWS, *(f"/programs/{number}" for number in range(1, 5)), f"/programs?q={trap('q')}"]
    seen = ""
    for path in ["/", "/compare?e=planted&e=climb", *(f"/experiments/planted{it}" for it in views)]:
        page.goto(path)
        seen += assert_text_stayed_text(page)
        assert not page.evaluate(OVERFLOWS), path
    kinds = "title metric second label insight artifact description code model reply error"
    for kind in [*kinds.split(), "refusal", "idea", "hint", "message"]:
        assert printable(trap(kind)) in seen, kind
    assert page.get_by_role("searchbox").input_value().startswith("=q\"'--></title>")


def test_markup_stays_text_in_the_report_and_the_notebook(browser, site, tmp_path):
    records = site.store.find("planted")
    notebook = '<meta charset="utf-8"><p id="own">Own</p>' + result_of(records)._repr_html_()
    for name, html in (("report", html_report(records, trap("notes"))), ("notebook", notebook)):
        file = tmp_path / f"{name}.html"
        file.write_text(html, encoding="utf-8")
        with watched(browser, file.as_uri(), offline=True) as page:
            page.goto(file.as_uri())
            assert printable(trap("code")) in assert_text_stayed_text(page)
            expect(page.locator(".chart > svg")).to_have_css("height", "220px")
            if name == "report":
                assert page.locator(".picture img").evaluate("it => it.naturalWidth") == 40
            else:
                expect(page.locator("#own")).to_have_css("margin-top", "16px")


def test_a_picture_runs_no_script_even_when_it_is_opened_by_itself(browser, site):
    with browser.new_page() as page:
        answered = []
        page.on("response", lambda response: answered.append(response.url))
        page.goto(f"{site.url}/experiments/planted/programs/1/artifact?name=picture.svg")
        assert page.evaluate("[window.sprung, origin, document.rootElement.tagName]") == [
            None,
            "null",
            "svg",
        ]
        assert not any(url.endswith("/sprung") for url in answered)


def test_a_page_of_another_origin_cannot_use_the_controls(browser, site, tmp_path):
    with making(site.store, "target", scored(1)) as it, browser.new_page() as page:
        page.goto(site.link)
        form = f'<form method="post" action="{site.url}/experiments/target/stop"><button>Go'
        (tmp_path / "other.html").write_text(form)
        page.goto((tmp_path / "other.html").as_uri())
        with page.expect_response("**/stop") as answer:
            page.get_by_role("button").click()
        assert answer.value.status == 403
        assert it.records.experiment().state is State.RUNNING


def test_the_theme_follows_the_system_until_it_is_switched(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    assert background() == light


def test_experiments_without_a_gain_explain_themselves(page, site):
    store = site.store
    store.create(Task(name="Empty", files={}), nickname="empty")
    with making(store, "lucky", scored(1)) as it:
        it.attempt(scored(2))
        it.records.save_confirmation(Confirmation(None, Gain(1, 1.1, -0.2, 0.4, 16, False)))
    with making(store, "paused", scored(1), stop=Stop(State.PAUSED, "outage", "No route.")) as it:
        it.attempt(CRASH)
    with making(store, "dead", CRASH, stop=None):
        pass
    expected = {
        "empty": ["created, but not started", "No program has been evaluated yet"],
        "lucky": ["No gain", "Not proven", "-0.2 to +0.4", "The initial program stands"],
        "paused": ["a model could not be reached", "No route.", "See why 1 attempt came to"],
        "dead": ["The process that ran this has died", "No program is correct"],
        "planted": ["Failed, because a model refused the request", "Unconfirmed"],
    }
    for name, sentences in expected.items():
        page.goto(f"/experiments/{name}")
        text = page.locator("main").inner_text()
        assert [each for each in sentences if each not in text] == []
        assert "e+12" not in text
        for view in (*VIEWS, "/report", "/patch"):
            assert page.request.get(f"/experiments/{name}{view}").ok, (name, view)


@pytest.mark.timeout(600)
def test_a_live_run_is_watched_steered_stopped_and_resumed(page, site, tmp_path):
    allowed, reply = threading.Semaphore(0), counting()
    task, store = write_task(tmp_path / "task"), site.store
    flags = ["--name=live", "--max-programs=5", "--concurrency=1", "--workers=1"]
    state, lead = page.locator("h1 .pill"), page.locator(".lead + p")

    with (
        model_server(lambda prompt: allowed.acquire(timeout=300) and reply(prompt)) as server,
        ae_process(
            "--store", store.database.label, "run", task, *flags, *model_flags(server)
        ) as run,
    ):
        wait_until(lambda: server.requests)
        page.goto("/experiments/live")
        page.evaluate("window.loadedOnce = true")
        expect(lead).to_contain_text("stays at 1")
        allowed.release()
        expect(lead).to_contain_text("1 → 2")
        assert page.evaluate("window.loadedOnce")

        wait_until(lambda: len(server.requests) == 2)
        page.get_by_role("button", name="Add a hint").click()
        page.keyboard.type("Try a prime.")
        page.get_by_role("button", name="Add the hint").click()
        expect(page.locator(".hints")).to_have_text("Try a prime.")
        page.get_by_role("button", name="Stop").click()
        expect(state).to_have_text("Stopping")
        allowed.release()
        expect(state).to_have_text("Paused")
        assert run.wait() == 0

        def resume():
            page.get_by_role("button", name="Resume", exact=True).click()
            page.get_by_role("button", name="Resume now").click()

        evaluator = (task / "evaluator.py").read_text()
        (task / "evaluator.py").write_text(evaluator.replace("return", "return 7 *"))
        resume()
        expect(page.locator("#notices")).to_contain_text("the evaluator or its data has changed")

        (task / "evaluator.py").write_text(evaluator)
        allowed.release(10)
        resume()
        expect(state).to_have_text("Completed")
        expect(page.get_by_label("The answer")).to_contain_text("Confirmed")
        assert "Try a prime." in server.prompts[-1]

        resume()  # which offers twice the limit that ended it
        expect(page.get_by_label("The answer")).to_contain_text("10 programs")
        expect(state).to_have_text("Completed")
