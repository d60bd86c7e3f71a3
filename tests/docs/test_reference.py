"""The reference pages name all that is offered, and nothing that is not."""

import re
from dataclasses import fields
from functools import reduce
from typing import get_args

import cladist
from cladist.core.errors import EditReason
from cladist.core.settings import Settings
from cladist.experiment.options import Options
from cladist.report.summary import Summary
from tests.docs.pages import DOCS, PROJECT, prose, quoted, rows
from tests.promises.test_surface import commands, python_names, settings

FLAG = re.compile(r"(?<![\w-])--?[a-z][\w-]*")
SOURCE = "".join(path.read_text() for path in PROJECT.glob("src/**/*.py"))


def listed_commands():
    """Yield each command of the tables, with its row. `a b`, `c` stands for a b and a c."""
    for row in rows(prose(DOCS / "cli.md")):
        names = [re.match(r"[a-z ]*", each)[0].split() for each in quoted(row[0])]
        for words in filter(None, names):
            yield " ".join(["ae", *names[0][: len(names[0]) - len(words)], *words]), row


def test_the_commands_page_has_every_command_and_flag():
    offered, page = set(commands()), prose(DOCS / "cli.md")
    names = {each for each in offered if " -" not in each}
    groups = {name.rpartition(" ")[0] for name in names}
    listed = dict(listed_commands())
    assert names - groups - listed.keys() == set()
    assert listed.keys() - names == set()
    flags = {each.rpartition(" ")[2] for each in offered - names}
    assert set(FLAG.findall(page)) - {"--help", "--version"} == flags
    claimed = {f"{name} {flag}" for name, row in listed.items() for flag in FLAG.findall(row[1])}
    shared = {name for name, row in listed.items() if len(quoted(row[0])) > 1}
    wrong = [each for each in claimed - offered if f"ae {each.split()[-1]}" not in offered]
    assert [each for each in wrong if each.partition(" -")[0] not in shared] == []


def setting_rows():
    """Return each setting's row by column, from the page that settings.md sends the reader to."""
    index = prose(DOCS / "settings.md")
    pages = {"": index.partition("## By topic")[0]}
    for prefix, page in re.findall(r"^\| `(\w+\.)\*` \| .*\((\w+\.md)", index, re.MULTILINE):
        pages[prefix] = prose(DOCS / page)
    pages["models."] = pages["models."].partition("## Settings")[2].partition("\n## ")[0]
    found = {}
    for prefix, text in pages.items():
        for header, *body in filter(None, map(rows, text.split("\n\n"))):
            for row in body:
                for name in quoted(row[0]):
                    name = prefix + name if prefix == "models." else name
                    if name.startswith(prefix):
                        found[name] = dict(zip(header, row, strict=True))
    return found


def test_every_setting_has_a_row_with_its_true_default():
    documented = setting_rows()
    assert documented.keys() == set(settings()) - {"rubrics"}
    for name, row in documented.items():
        if not name.startswith(("models.", "rubrics.")):
            default = reduce(getattr, name.split("."), Settings())
            written = row.get("Default", "").strip('`"').removesuffix(" s")
            if isinstance(default, bool | str):
                assert written == str(default).lower(), name
            elif isinstance(default, int | float):
                assert float(written) == default, name


def test_the_settings_page_has_every_variable():
    internal = {
        f"CLADIST_{it}"
        for it in ["TREE", "HOOK", "PROFILE", "AGENT_KEY", "GUARD", "STARTUP", "WATCH"]
    }
    used = set(re.findall(r"\bCLADIST_[A-Z_]+", SOURCE)) - internal
    assert set(re.findall(r"\bCLADIST_[A-Z_]+", prose(DOCS / "settings.md"))) == used


def test_the_python_page_has_every_name():
    page = prose(DOCS / "python.md")
    assert set(quoted("".join(re.findall(r"^## .*", page, re.MULTILINE)))) == {*cladist.__all__}
    summary = {field.name for field in fields(Summary)}
    own = {name.removeprefix("Result.") for name in python_names() if "Result." in name} - summary
    listed = {name for row in rows(page) for name in quoted(row[0])}
    assert listed == {*Options.__annotations__, *own, "to_json()"}
    assert {*get_args(EditReason)} <= {*quoted(page)}
    assert summary <= {name for row in rows(prose(DOCS / "running.md")) for name in quoted(row[0])}
    members = {name[10:].partition("(")[0] for name in python_names() if "Candidate." in name}
    table = prose(DOCS / "tasks.md").partition("## `cladist.Candidate`")[2]
    assert members <= set(re.findall(r"\w+", " ".join(row[0] for row in rows(table))))


def test_troubleshooting_quotes_real_messages():
    joined = re.sub(r'"\n\s*f?"', "", SOURCE)
    tables = [rows(text) for text in prose(DOCS / "troubleshooting.md").split("\n\n")]
    cells = [row[0] for table in tables if table and table[0][0] == "Message" for row in table]
    messages = quoted("".join(cells))
    patterns = [re.escape(message).replace("…", r"\{[^}]+\}") for message in messages]
    assert patterns and [each for each in patterns if not re.search(each, joined)] == []
