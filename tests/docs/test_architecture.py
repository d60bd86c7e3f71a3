import re
import tomllib

from tests.docs.pages import DOCS, PROJECT, prose, quoted, rows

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
