"""The manual's examples. Its tutorial and its curl commands are run beside their packages."""

import re
import runpy
import shlex
import tomllib
from itertools import count, takewhile

import pytest

from cladist.cli.main import app
from cladist.cli.options import changes
from cladist.core.settings import Settings
from tests.docs.pages import DOCS, PAGES, PROJECT, blocks, label
from tests.llm.server import model_server
from tests.runs import PROGRAM, ae, rewrite, write_task

README = PROJECT / "README.md"


def commands(page):
    """Yield the arguments of each of a page's calls of ae."""
    script = "".join(blocks(page, "bash", "sh", "")).replace("\\\n", " ")
    for line in re.findall(r"^(?:uv run )?ae (.*)", script, re.MULTILINE):
        words = shlex.split(re.sub(r"\$\(\(.*?\)\)", "1", line), comments=True)
        yield list(takewhile(lambda word: word not in ("|", ">", "&", "&&"), words))


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands(page))], ids=label)
def test_every_command_is_understood(page):
    for words in commands(page):
        _, everywhere, _ = app.meta.parse_args(words)
        _, given, _ = app.parse_args(everywhere.args)
        groups = [each for each in given.arguments.values() if hasattr(each, "set")]
        Settings().updated(changes(*groups), shlex.join(words))


def test_every_file_of_settings_is_accepted():
    pages = [page for page in PAGES if page.name not in ("server.md", "constructions.md")]
    tables = [tomllib.loads(text) for page in pages for text in blocks(page, "toml")]
    assert tables and all(Settings().updated(each, "the docs") != Settings() for each in tables)


@pytest.fixture
def desk(tmp_path, home, monkeypatch):
    """An empty folder, in which runs are short and a simulated model stands for OpenAI's."""
    (home / "settings.toml").write_text("workers = 1\n[budget]\nmax_programs = 3\n")
    monkeypatch.chdir(tmp_path)
    words = ("x" * length for length in count(2))  # no number, which tuning could find first
    with model_server(lambda _: rewrite(f"VALUE = len({next(words)!r})")) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        yield tmp_path


def succeeds(*words):
    ran = ae(*words)
    assert ran.code == 0, f"ae {shlex.join(map(str, words))}\n{ran.err}"
    return ran


def priced(words):
    """The price list does not cover a model on loopback."""
    return [f"{each},input_price=1,output_price=1" if "openai:" in each else each for each in words]


def test_the_readme_runs_a_built_in_problem(desk):
    runs = [words for words in commands(README) if words[:2] == ["run", "circle-packing"]]
    assert runs and all(succeeds(*priced(each), "--json").json["programs"] > 1 for each in runs)


def test_the_task_in_the_readme_improves(desk):
    for code in blocks(README, "python"):
        if name := re.match(r"# (\w+\.py)\n", code):
            (desk / name[1]).write_text(code)
    assert succeeds("run", ".", "--max-programs=20", "--seed=1", "--json").json["verdict"] == (
        "improved"
    )


@pytest.mark.parametrize("page", ["python.md", "programs.md", "own-loop.md"])
def test_a_python_example_prints_its_program(desk, page, capsys):
    code = "\n".join(blocks(DOCS / page, "python"))
    (desk / "example.py").write_text(code)
    runpy.run_path("example.py", run_name="__main__")
    assert "def " in capsys.readouterr().out


def test_running_resuming_steering_and_reporting_work_as_shown(desk):
    write_task(desk / "my-task")
    (desk / "my_version.py").write_text(PROGRAM.replace("= 1", "= 999"))
    for words in [*commands(DOCS / "running.md"), *commands(DOCS / "dashboard.md")]:
        small = [each.replace("400", "5") for each in priced(words)]
        if words[0] != "dashboard":
            succeeds(*small, *["--name", "brave-otter"] * (words[0] == "run"))
    assert succeeds("experiment", "describe", "brave-otter", "--json").json["hints"]
    assert {path.suffix for path in desk.glob("brave-otter.*")} == {".html", ".md"}
