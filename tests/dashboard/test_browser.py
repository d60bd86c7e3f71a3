"""The pages in a real Chromium. Every test also fails on a console error or an outside request."""

import csv
import json
import re
from itertools import count, pairwise
from pathlib import Path

import pytest
from playwright.sync_api import expect

from cladist.core.attempts import Plan, Rejected
from cladist.core.evaluation import Evaluation, Insight
from cladist.core.experiment import Confirmation, Gain, State, Stop
from cladist.core.task import Task
from cladist.core.text import printable
from cladist.report.document import html_report
from cladist.report.words import number
from cladist.runner.result import result_of
from cladist.runner.runs import Ended
from tests.dashboard import real
from tests.dashboard.conftest import press, watched
from tests.dashboard.made import CRASH, VIEWS, making, scored, trap
from tests.runs import SERIAL, ae, evolve, in_turn, rewrite, write_task

OVERFLOWS = "document.documentElement.scrollWidth > innerWidth"


def column(page, index):
    return page.locator(f"#view tbody td:nth-child({index}) a").all_inner_texts()


def plotted(page):
    return json.loads(page.locator("#plot").get_attribute("data-plot"))


def expect_programs(page, *numbers):
    expect(page.locator("#view tbody td:first-child a")).to_have_text([f"#{it}" for it in numbers])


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
    assert [point[2] for point in plotted(page)["lines"][0]["points"]] == [0, 1, 4, 6]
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
    expect(page.locator(".plot .line")).to_have_count(2)


def test_sorting_and_searching_keep_the_focus_and_back_restores_the_filters(page):
    page.set_viewport_size({"width": 900, "height": 400})
    page.goto("/experiments/climb/programs")
    expect_programs(page, 6, 4, 1, 3, 0, 2, 5, 7)
    page.keyboard.press("Tab")
    expect(page.get_by_text("Skip to the content")).to_be_focused()
    page.evaluate("scrollTo(0, 150); window.loadedOnce = true")
    score, box = page.get_by_role("link", name="Score"), page.get_by_role("searchbox")
    score.press("Enter")
    expect_programs(page, 0, 3, 1, 4, 6, 2, 5, 7)
    expect(score).to_be_focused()
    box.fill("HEA")
    box.press("Enter")
    expect_programs(page, 4, 6)
    expect(box).to_be_focused()
    assert page.evaluate("[scrollY, window.loadedOnce]") == [150, True]

    chosen = page.get_by_label("Which attempts").locator("[aria-current]")
    page.go_back()
    expect_programs(page, 0, 3, 1, 4, 6, 2, 5, 7)
    expect(box).to_have_value("")
    page.get_by_role("link", name="Failed 2").click()
    expect_programs(page, 2, 5)
    box.fill("never sent")
    page.get_by_role("link", name="#5").click()
    page.wait_for_url("**/5")
    page.go_back()
    expect(chosen).to_have_text("Failed 2")
    expect(box).to_have_value("")
    page.go_back()
    expect(chosen).to_have_text("All 8")


def test_switching_a_diff_and_arrow_keys_in_a_menu_stay_on_the_page(page):
    page.set_viewport_size({"width": 900, "height": 400})
    page.goto("/experiments/climb/programs/6")
    switch = page.get_by_role("link", name="From the initial program")
    switch.focus()
    place = page.evaluate("scrollY")
    switch.press("Enter")
    expect(page.locator(".removed")).to_have_text("VALUE = 0")
    expect(switch).to_be_focused()
    assert page.evaluate("scrollY") == place > 0

    page.goto("/experiments/climb/population")
    page.evaluate("window.loadedOnce = true")
    page.get_by_label("Horizontal axis").press("ArrowDown")
    press(page, "Draw")
    expect(page.get_by_role("img", name="score against code size")).to_be_visible()
    assert page.evaluate("window.loadedOnce")


def test_the_counts_agree_and_a_search_finds_what_failures_lists(page, site):
    with making(site.store, "tuned", scored(1)) as it:
        for result in (scored(2), CRASH, Rejected("duplicate", "It was tried.")):
            it.attempt(result, plan=Plan("tune", 0))
        it.attempt(CRASH)
        it.attempt(Rejected("not_found", "No line matches the SEARCH text."))
    page.goto("/experiments/tuned/failures")
    expect(page.locator("#view header p")).to_have_text(
        "1 of 2 programs failed a gate · 1 rejected before evaluation · 1 of 2 tuning trials failed"
    )
    page.goto("/experiments/tuned/programs")
    counts = ["All 5", "Correct 1", "Failed 1", "Tuning trials 2", "Rejected 1"]
    expect(page.get_by_label("Which attempts").get_by_role("link")).to_have_text(counts)
    expect(page.locator("#row-1")).to_contain_text("tuning trial")
    expect(page.locator("#row-4 .model")).to_have_text("small")
    page.get_by_role("searchbox").fill("No line matches the SEARCH text.")
    press(page, "Search")
    expect_programs(page, 5)


def test_an_open_page_forgets_results_that_are_revised_or_made_void(page, site):
    with making(site.store, "mended", scored(1)) as it:
        it.attempt(scored(9))
        it.attempt(scored(5))
        page.goto("/experiments/mended/programs")
        expect_programs(page, 1, 2, 0)
        it.records.attempts.revise(1, scored(3), 0.1)
        expect_programs(page, 2, 1, 0)
        it.records.attempts.void([2])
        expect_programs(page, 1, 0)


def test_comparing_tells_tasks_apart_and_ticks_survive_a_growing_list(page, site):
    for name, title, n in (("n26", "Circles", 26), ("n10", "Circles", 10), ("twin", "Discs", 26)):
        task = {"settings": {"params": {"n": n}}}
        with making(site.store, name, scored(n), title=title, task=task):
            pass
    page.goto("/")
    press(page, "Compare selected")
    expect(page.get_by_role("alert")).to_have_text("Tick the experiments to compare, up to 8.")
    page.get_by_label("Compare n26").check()
    with making(site.store, "newcomer", scored(1)):
        expect(page.get_by_role("link", name="newcomer")).to_be_visible()
    page.get_by_label("Compare n10").check()
    press(page, "Compare selected")
    expect(page.locator("main .notice")).to_contain_text("Their parameters differ")
    expect(page.locator("tbody .wide")).to_contain_text(["Circles (n=10)", "Circles (n=26)"])
    page.goto("/compare?e=n26&e=twin")
    expect(page.locator("main .notice")).to_have_count(0)


def test_the_curve_zooms_to_the_last_digits_and_the_lineage_pages_both_ways(page, site):
    with making(site.store, "record", scored(1)) as it:
        for step in range(1, 25):
            it.attempt(scored(2.635983 - 10 ** (-step / 2)), step - 1)
        page.goto("/experiments/record")
        chart = page.locator(".canvas")
        expect(chart).to_have_accessible_name(re.compile(r"from 1 to 2\.\d\d?$"))
        area = page.locator(".u-over")
        area.scroll_into_view_if_needed()
        box = area.bounding_box()
        page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 50)
        page.mouse.down()
        page.mouse.move(box["x"] + 0.99 * box["width"], box["y"] + 50, steps=3)
        page.mouse.up()
        expect(chart).to_have_accessible_name(zoomed := re.compile(r"from 2\.635982999\d+ to"))
        it.attempt(CRASH, 24)
        expect(page.locator(".key")).to_contain_text("Failed")
        expect(chart).to_have_accessible_name(zoomed)
    press(page, "Show all")
    expect(chart).to_have_accessible_name(re.compile("from 1 to"))
    page.get_by_role("link", name="Last digits").click()
    expect(chart).to_have_accessible_name(re.compile("How far score is below 2.635982999999 "))
    heights = [point[1] for point in plotted(page)["lines"][0]["points"]]
    assert min(b - a for a, b in pairwise(heights)) > (heights[-1] - heights[0]) / 40
    area.hover(position={"x": 8, "y": area.bounding_box()["height"] * 0.94})
    expect(page.locator(".readout")).to_have_text("#0: 1. The initial program")
    page.mouse.down()
    page.mouse.up()
    page.wait_for_url("**/programs/0")

    page.goto("/experiments/record/lineage")
    first = page.locator(".story .id").first
    expect(first).to_have_text("#5")
    page.get_by_role("link", name="Earlier generations").click()
    expect(first).to_have_text("#0")
    page.get_by_role("link", name="Later generations").click()
    expect(page.locator(".story .id").last).to_have_text("#24")


@pytest.mark.parametrize(
    "scores",
    [(-1e308, 1e308), (1e-310, 2e-310), (1, 1 + 2e-16), (0, 0), (1e20, 3e20), (1e-25, 2e-25)],
)
def test_any_scores_are_drawn_on_a_labelled_scale(page, site, scores):
    name = f"odd{len(site.store.experiments())}"
    with making(site.store, name, scored(scores[0])) as it:
        it.attempt(scored(scores[1]))
    for query in ("", "?scale=digits&against=time"):
        page.goto(f"/experiments/{name}{query}")
        press(page, "Zoom in")
        press(page, "Show all")
        ends = re.search(
            r"from (\S+) to (\S+)$", page.locator(".canvas").get_attribute("aria-label")
        )
        assert float(ends[1]) != float(ends[2])


def test_the_headline_shows_the_size_of_a_gain(page, site):
    with making(site.store, "error", scored(-2)) as it:
        it.attempt(scored(-0.001))
    page.goto("/experiments/error")
    expect(page.locator(".lead")).to_have_text("2,000\N{MULTIPLICATION SIGN} closer to zero")


def test_a_phone_hides_no_figure_and_no_change(page, site):
    with making(site.store, "long", scored(1)) as it:
        it.attempt(scored(2), code={"main.py": f"x = {'1 + ' * 60}2\n"})
    page.set_viewport_size({"width": 360, "height": 700})
    cut_off = """[...document.querySelectorAll("main tbody td:not(.none, .limits *)")].filter(
        (cell) => cell.textContent.trim()
        && (!cell.checkVisibility() || cell.getBoundingClientRect().right > innerWidth)).length"""
    for path in ("/", *(f"/experiments/long{it}" for it in ("", "/programs", "/spend"))):
        page.goto(path)
        assert page.evaluate(cut_off) == 0, path


def test_downloads_are_named_for_what_they_are(page, site):
    code = {"initial_program.py": "VALUE = 2\n"}
    built = Evaluation({"score": 2}, artifacts={"construction.json": b"[2]"}, instances={"a": 4})
    with making(site.store, "built", scored(1), code={"initial_program.py": "VALUE = 1\n"}) as it:
        it.attempt(built, code=code)
    page.goto("/experiments/built")
    press(page, "Download")

    def download(name):
        with page.expect_download() as started:
            page.get_by_role("link", name=name, exact=True).click()
        return started.value.suggested_filename, started.value.path().read_bytes().decode()

    export = ("--store", site.store.database.label, "results", "export", "built", "--format")
    assert download("The best program") == ("built-best.py", "VALUE = 2\n")
    assert download("The best construction") == ("built-construction.json", "[2]")
    assert download("JSON Lines") == ("built.jsonl", ae(*export, "jsonl").out)
    assert download("CSV") == ("built.csv", table := ae(*export, "csv").out)
    assert [row["instance:a"] for row in csv.DictReader(table.splitlines())] == ["", "4"]
    page.goto("/experiments/built/programs/1")
    assert download("Download #1")[0] == "built-1.py"


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("noisy", "On fresh seeds it averaged 2."),
        ("cascade", "The cascade stopped it early"),
        ("held-out", "On held-out inputs it averaged 2.25, and #2 averaged 2.75."),
    ],
)
def test_every_view_agrees_with_the_command_line(page, site, tmp_path, monkeypatch, name, why):
    monkeypatch.setenv("CLADIST_STORE", site.store.database.label)
    real.run(name, tmp_path)
    summary = ae("experiment", "describe", name, "--json").json["summary"]
    [best] = ae("results", "best", name, "--top", 1, "--json").json
    assert (best["nickname"], best["score"]) == (f"{name}-2", summary["best_score"])
    score, one = number(best["score"]), f"/experiments/{name}"

    for path in ("/", f"/compare?e={name}"):
        page.goto(path)
        row = page.get_by_role("row").filter(has=page.get_by_role("link", name=name, exact=True))
        expect(row.locator("[data-label=Best]")).to_have_text(score)
    page.goto(one)
    answer = page.get_by_label("The answer")
    expect(answer).to_contain_text(re.compile(r"as of program\s+#2\b"))
    expect(answer).to_contain_text(score)
    expect(answer).to_contain_text(f"→ {number(summary['gain']['best'])}")
    assert [point[1:3] for point in plotted(page)["winners"]] == [[best["score"], 2]]
    assert all(point[1] < 100 for point in plotted(page)["others"])
    if name == "held-out":
        expect(page.locator("#instances tbody tr")).to_have_text(
            [re.compile(r"small\s*0\s*2\s*\+2"), re.compile(r"large\s*2\s*4\s*\+2")]
        )
    if name != "cascade":
        expect(answer).to_contain_text(why)
    page.goto(f"{one}/programs")
    expect(page.locator("tr:has(.best) td")).to_contain_text(["#2", score])
    if name == "cascade":
        expect_programs(page, 2, 1, 0, 3)
    page.goto(f"{one}/lineage")
    expect(page.locator(".story li").last.locator(".id, .score")).to_have_text(["#2", score])
    page.goto(f"{one}/programs/2")
    expect(page.locator("h2 .best")).to_be_visible()
    expect(page.get_by_role("row", name="objective")).to_contain_text(score)
    page.goto(f"{one}/programs/3")
    expect(page.locator("#view")).to_contain_text(why)
    page.goto(f"{one}/population")
    assert "900" not in page.locator("#view").inner_text()
    assert "VALUE = 3" in page.request.get(f"{one}/best").text()
    for report in ("report", "markdown"):
        assert score in page.request.get(f"{one}/{report}").text()


def test_a_sweep_has_each_size_with_its_score_and_its_file(page, site, monkeypatch):
    monkeypatch.setenv("CLADIST_STORE", site.store.database.label)
    flags = ["--param=n=25..27", "--name=swept", "--max-programs=6", "--workers=1", "--json"]
    results = ae("sweep", "circle-packing", *flags).json["results"]
    page.goto("/experiments/swept")
    expect(page.locator("#heading")).to_contain_text("circle-packing (n=25..27)")
    expect(page.locator("#curve h2")).to_have_text("Best score at n=26")
    scores = [f"{each['best_score']:.10g}" for each in results]
    expect(page.locator("#sweep [data-label=Score]")).to_have_text(scores)
    expect(page.get_by_role("row", name="n=26")).to_contain_text("short by")
    with page.expect_download() as started:
        page.get_by_label("Download n=27").click()
    assert started.value.suggested_filename == "swept-n=27-construction.json"
    assert started.value.path().read_bytes() == Path(results[2]["construction"]).read_bytes()
    for report in ("report", "markdown"):
        assert scores[0] in page.request.get(f"/experiments/swept/{report}").text()
    page.goto("/experiments/swept/programs")
    expect(page.locator("#view")).to_contain_text("at n=27")


def test_a_repository_shows_its_profiles_and_what_was_compared(page, site):
    def profiled(score, text):
        return Evaluation({"score": score}, insights=(Insight("profile", text),))

    task = {"settings": {"repository": {"benchmark": "python bench.py"}}}
    with making(site.store, "repo", profiled(1, "a.py:parse: 80%"), task=task) as it:
        it.attempt(profiled(2, "a.py:parse: 20%"))
        speeds = ({f"runs_per_second.case{n}": speed for n in range(14)} for speed in (2, 8))
        parts = [{"title": f"Step {n}", "program": 1, "score": n} for n in (1.5, 2)]
        gain, check = Gain(1, 2, 1, 1, 2, False, *speeds), "12 calls gave the same results."
        it.records.save_confirmation(Confirmation(1, gain, check=check, parts=parts))
    page.goto("/experiments/repo")
    expect(page.locator("#profile pre")).to_have_text(["a.py:parse: 80%", "a.py:parse: 20%"])
    expect(page.locator("#comparison p")).to_have_text(check)
    expect(page.locator("#parts td.n")).to_contain_text(["+50.0%", "as high"])
    expect(page.locator("#workloads tbody tr")).to_have_count(14)
    markdown = page.request.get("/experiments/repo/markdown").text()
    for words in (check, "`Step 1.5`: +50.0%", "| `case13` | 0.5 s | 0.125 s | 4.00"):
        assert words in markdown


def test_a_repaired_edit_is_described_as_it_was_applied(page, site, tmp_path, monkeypatch):
    monkeypatch.setenv("CLADIST_STORE", site.store.database.label)
    thrown_away = "I will use a Fibonacci heap here."
    replies = in_turn(
        thrown_away, "Sorry about that.\n```python\nVALUE = 7\n```", rewrite("VALUE = 0")
    )
    _, server = evolve(write_task(tmp_path / "t"), replies, name="fixed", max_calls=3, **SERIAL)
    page.goto("/experiments/fixed/lineage")
    expect(page.locator(".story li").last).to_contain_text("Add `VALUE = 7`")
    assert "Fibonacci" not in server.prompts[-1]


def test_a_planning_call_is_not_rejected_for_having_no_code(page, site, tmp_path, monkeypatch):
    monkeypatch.setenv("CLADIST_STORE", site.store.database.label)
    values = count(2)

    def script(prompt):
        return "All is well." if "Write no code" in prompt else rewrite(f"VALUE = -{next(values)}")

    settings = {"search": {"agent": "never"}}
    evolve(
        write_task(tmp_path / "t"), script, name="plans", max_calls=25, settings=settings, **SERIAL
    )
    page.goto("/experiments/plans/programs")
    expect(page.get_by_label("Which attempts")).to_contain_text("Planning calls")
    expect(page.get_by_label("Which attempts")).not_to_contain_text("Rejected")


def test_an_agents_attempt_is_listed_and_leads_to_its_programs(page):
    page.goto("/experiments/planted/programs")
    page.get_by_role("link", name="Agents' attempts 1").click()
    expect_programs(page, 5)
    page.get_by_role("link", name="#5").click()
    expect(page.locator(".transcript li")).to_have_count(2)
    page.locator(".transcript").get_by_role("link", name="#1").click()
    page.wait_for_url("**/programs/1")


def test_markup_stays_text_in_every_view_and_none_is_too_wide_for_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    views = [*VIEWS, *(f"/programs/{number}" for number in range(1, 6)), f"/programs?q={trap('q')}"]
    seen = ""
    for path in ["/", "/compare?e=planted&e=climb", *(f"/experiments/planted{it}" for it in views)]:
        page.goto(path)
        seen += assert_text_stayed_text(page)
        assert not page.evaluate(OVERFLOWS), path
    kinds = "title metric second label insight artifact description code model reply error"
    for kind in [
        *kinds.split(),
        "refusal",
        "idea",
        "hint",
        "message",
        "instance",
        "thought",
        "tool",
        "arguments",
        "output",
    ]:
        assert printable(trap(kind)) in seen, kind
    assert page.get_by_role("searchbox").input_value().startswith("=q\"'--></title>")


def test_markup_stays_text_in_the_report_and_the_notebook(browser, site, tmp_path):
    records = site.store.find("planted")
    notebook = (
        '<meta charset="utf-8"><p id="own">Own</p>' + result_of(Ended(records, None))._repr_html_()
    )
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
        page.goto(site.link)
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
        "dead": ["its process has died", "No program is correct"],
        "planted": ["Failed, because a model refused the request", "Unconfirmed"],
    }
    for name, sentences in expected.items():
        page.goto(f"/experiments/{name}")
        text = page.locator("main").inner_text()
        assert [each for each in sentences if each not in text] == []
        assert "e+12" not in text
        for view in (*VIEWS, "/report", "/patch", "/markdown", "/csv", "/jsonl"):
            assert page.request.get(f"/experiments/{name}{view}").ok, (name, view)
