"""Through a real server and store, where a fault would be a 500."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz.damage import damaged
from tests.server.servers import Rest, program, scored, server

FEWER = settings(max_examples=max(settings().max_examples // 5, 40))
FILTERS = damaged(
    ["COMPLETED", "state = \"COMPLETED\" OR state_filter='evaluating'", "INITIALIZED"],
    [" OR ", " AND ", "NOT ", "state", "=", '"', "'", "(", ")", "GENERATING"],
)
ORDERS = damaged(["q desc", "score, r ASC"], [",", " desc", " asc", "q", '"', "'", "$.", "%", "--"])
DETAILS = {"stagesLeft": 1, "timings": [{"gate": "evaluation", "seconds": 0.5}]}
FAILED = {"failedGate": "VERIFICATION", "passed": 0.5, "artifacts": [{"name": "a", "data": "YQ=="}]}
BODIES = damaged(
    [json.dumps(program(evaluation=scored(q=1.5) | {"details": it})) for it in (DETAILS, FAILED)],
    ["\\u0000", "\\ud800", "\\n", "null", "true", "[", "]", "{", "}", '"', ",", "../", "e9", "-"],
)


@pytest.fixture(scope="module")
def rest(tmp_path_factory):
    with server(tmp_path_factory.mktemp("server") / "store.db") as running:
        yield Rest(running)


@pytest.fixture(scope="module")
def listing(rest):
    """Return a function that lists an experiment of three programs."""
    name = rest.create()
    for number in range(3):
        source = program()["content"]["files"][0]["content"].replace("1.5", str(number))
        rest.add(name, program(source, scored(q=number, r=1.0)))
    return lambda **query: rest.send("GET", f"/v1alpha/{name}/alphaEvolvePrograms", params=query)


def is_refusal(response):
    assert response.status_code in (200, 400), response.text
    return response.is_error and 0 < len(response.json()["error"]["message"]) < 2000


@FEWER
@given(text=FILTERS)
def test_a_filter_selects_by_state_or_is_refused(listing, text):
    if not is_refusal(response := listing(filter=text)):
        wanted = "COMPLETED" in text.upper() or not text.strip()
        assert len(response.json().get("alphaEvolvePrograms", [])) == 3 * wanted


@FEWER
@given(text=ORDERS)
def test_an_order_pages_through_every_program_once_or_is_refused(listing, text):
    if not is_refusal(first := listing(orderBy=text, pageSize=2)):
        second = listing(orderBy=text, pageToken=first.json()["nextPageToken"])
        names = [
            it["name"] for page in (first, second) for it in page.json()["alphaEvolvePrograms"]
        ]
        assert len(names) == len(set(names)) == 3


@FEWER
@given(data=st.data())
def test_a_page_token_gives_its_own_page_or_is_refused(listing, data):
    token = listing(pageSize=2).json()["nextPageToken"]
    text = data.draw(damaged([token], ["=", "A", "_", "-"]).filter(bool))
    if not is_refusal(response := listing(pageToken=text)):
        assert len(response.json()["alphaEvolvePrograms"]) == 1


@FEWER
@given(body=BODIES)
def test_a_program_is_stored_as_it_is_returned_or_is_refused(rest, body):
    made = rest.send("POST", f"/v1alpha/{rest.create()}/alphaEvolvePrograms", content=body)
    if not is_refusal(made):
        assert rest.get(made.json()["name"]) == made.json()
