import re

import pytest

from tests.docs.pages import PAGES, PROJECT, label, prose


def anchors(page):
    """Return the headings, as GitHub names them."""
    headings = re.findall(r"^#+ (.*)", prose(page).lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=label)
def test_every_link_leads_to_a_file_and_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_every_page_that_a_message_names_exists():
    source = "".join(path.read_text() for path in PROJECT.glob("src/**/*.py"))
    named = set(re.findall(r"\bdocs/[\w-]+\.md", source))
    assert named and [name for name in named if not (PROJECT / name).exists()] == []
