"""``ae results report``, ``plot`` and ``export``."""

import csv
import io
import json
import sys
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from cladist.core.task import Task
from tests.dashboard.made import climb, making, planted, scored, trap
from tests.runs import ae


@pytest.fixture(autouse=True)
def experiments(store, tmp_path, monkeypatch):
    climb(store)
    planted(store)
    monkeypatch.chdir(tmp_path)


def written(tmp_path, *arguments):
    ran = ae("results", *arguments, "--json")
    assert ran.code == 0, ran.err
    return (tmp_path / ran.json["output"]).read_bytes()


def test_the_report_tells_the_whole_story_and_takes_notes(tmp_path):
    (tmp_path / "notes.md").write_bytes("\ufeffWhy <we> care.\r\n".encode())
    page = written(
        tmp_path, "report", "climb", "--markdown", "notes.md", "-o", "new/r.html"
    ).decode()
    for words in ("99% interval +8 to +10", "Use a heap", "Index 41", ">Why &lt;we&gt; care."):
        assert words in page


@pytest.mark.parametrize("flags", [["--markdown"], ["-o", "PR.MD"]])
def test_markdown_gives_the_verdict_the_steps_and_the_patch(tmp_path, flags):
    text = written(tmp_path, "report", "climb", *flags).decode()
    assert "Improved. On held-out inputs: 10 to 19" in text
    assert "3. **15** (+3) `Use a heap`\n" in text
    assert f"```diff\n{ae('results', 'patch', 'climb').out}```\n" in text


def test_notes_with_markdown_say_how_to_get_markdown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.md").write_text("Mine.")
    assert "add -o FILE.md" in ae("results", "report", "climb", "notes.md", "--markdown").err


def test_markup_stays_code_in_markdown(tmp_path):
    text = written(tmp_path, "report", "planted", "--markdown").decode()
    blocks = MarkdownIt().enable("table").parse(text)
    tokens = [token for block in blocks for token in block.children or [block]]
    assert {token.type for token in tokens if "sprung" in token.content} == {"code_inline", "fence"}
    assert blocks[-1].content.endswith("+```\n")
    assert "\x1b" not in text


def test_an_svg_plot_needs_no_extra_and_its_title_stays_text(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    image = written(tmp_path, "plot", "climb", "planted", "-o", "p.svg", "--title", "<b>&\x00")
    texts = [each.text for each in ElementTree.fromstring(image).iterfind(".//{*}text")]
    assert {"<b>&\\x00", "climb", "planted", "Model calls"} <= set(texts)
    refused = ae("results", "plot", "climb", "-o", "p.png")
    assert (refused.code, "[plot]" in refused.err) == (2, True)


def test_a_png_plot_takes_any_title(tmp_path):
    flags = ["-o", "p.PNG", "--against", "cost", "--title", r"$\bad$ 円"]
    assert written(tmp_path, "plot", "climb", *flags).startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["plot", "climb", "-o", "p.doc"], ".svg"),
        (["plot", "planted", "--against", "cost"], "no known cost"),
        (["plot", "empty"], "no correct program"),
        (["report", "absent"], "no experiment absent"),
        (["report", "climb", "absent.md"], "Cannot read the notes"),
        (["export", "climb", "-o", "."], "Cannot write"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(store, tmp_path, arguments, words):
    store.create(Task(name="Empty", files={}), nickname="empty")
    ran = ae("results", *arguments)
    assert (ran.code, words in ran.err, list(tmp_path.iterdir())) == (2, True, [])


def test_csv_has_every_attempt_and_no_penalty():
    rows = list(csv.DictReader(io.StringIO(ae("results", "export", "climb").out)))
    assert [row["score"] for row in rows] == ["10.0", "12.0", "", "11.0", "15.0", "", "20.0", ""]
    assert [rows[6][name] for name in ("parent", "metric:speed", "total_calls")] == ["4", "3", "6"]
    assert (rows[2]["status"], rows[7]["status"]) == ("failed", "rejected")


@pytest.mark.parametrize("separator", ",;")
def test_no_cell_is_a_formula_or_acts_on_a_terminal(store, separator):
    with making(store, "sums", scored(-2.5)) as it:
        for text in ("=1+1", " \t+1", "@SUM(1)", "-1", "a;=1", "a\n=1", trap("cell")):
            it.attempt(scored(-1.5, **{text: 1}), text=text)
    text = ae("results", "export", "sums").out
    cells = {cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row}
    assert {cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))} <= {"-2.5", "-1.5"}
    assert "\x1b" not in text and ",-2.5," in text


def test_json_lines_keep_text_exactly(tmp_path):
    lines = written(tmp_path, "export", "planted", "-o", "all.jsonl").decode().splitlines()
    rows = [json.loads(line) for line in lines]
    assert rows == ae("results", "export", "planted", "--json").json
    assert rows[1]["insights"] == [{"label": trap("label"), "text": trap("insight")}]
    assert trap("code") in "".join(rows[1]["files"].values())
