"""The manual's pages, taken apart."""

import re
from pathlib import Path

PROJECT = Path(__file__).parents[2]
DOCS = PROJECT / "docs"
PAGES = [
    *PROJECT.glob("*.md"),
    *PROJECT.glob("benchmarks/*.md"),
    *PROJECT.glob("src/cladist/*/README.md"),
    *sorted(DOCS.glob("**/*.md")),
]
_FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def label(page):
    return str(page.relative_to(PROJECT))


def prose(page):
    return _FENCE.sub("", page.read_text())


def blocks(page, *languages):
    return [code for language, code in _FENCE.findall(page.read_text()) if language in languages]


def rows(text):
    """Return the cells of every row of every table."""
    lines = [line for line in text.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def quoted(text):
    return re.findall(r"`([^`]+)`", text)
