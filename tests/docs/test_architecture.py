import re
import runpy
import tomllib

from tests.docs.pages import DOCS, PROJECT, blocks, prose, quoted, rows
from tests.runs import SERIAL, evolve, in_turn, parent_value, rewrite, write_task

PAGE = DOCS / "architecture.md"


def test_the_layers_are_those_that_are_enforced():
    tools = tomllib.loads((PROJECT / "pyproject.toml").read_text())["tool"]
    [contract] = tools["importlinter"]["contracts"]
    shown = []
    for number, package, _ in rows(prose(PAGE).partition("## One candidate")[0])[1:]:
        shown += [set()] if number else []
        shown[-1].add(package.strip("`"))
    assert shown == [set(re.findall(r"\w+", layer)) for layer in contract["layers"]]


def test_every_path_exists():
    paths = [name for name in quoted(prose(PAGE)) if "/" in name]
    roots = [PROJECT, PROJECT / "src/cladist"]
    assert paths and [it for it in paths if not any((root / it).exists() for root in roots)] == []


def test_the_example_strategy_drives_a_run(tmp_path, monkeypatch):
    (example := tmp_path / "example.py").write_text(*blocks(PAGE, "python"))
    monkeypatch.setattr("cladist.engine.parts.build_strategy", runpy.run_path(example)["Newest"])
    replies = in_turn(*(rewrite(f"VALUE = {value}") for value in (9, 4, 6)))
    _, server = evolve(write_task(tmp_path / "task"), replies, max_programs=4, **SERIAL)
    assert [parent_value(prompt) for prompt in server.prompts] == [1, 9, 4]
