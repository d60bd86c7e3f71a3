"""Every route and method, with every role, with no token, and with another project's token."""

import re

import pytest

from cladist.core.access import Grant, Role
from cladist.server.rest import build_app
from cladist.server.routing import GuardedRoute
from cladist.store.tokens import Tokens
from cladist.wire.methods import METHODS
from tests.server.servers import ADMIN, Refused, Rest, Rpc, refused, server

TITLE = "Classified"
PUBLIC = {"/healthz", "/openapi.json"}
ROLES = {
    "viewer": [
        *("ListEngines", "GetEngine", "ListSessions", "GetSession", "GetOperation", "Metrics"),
        *("ListAlphaEvolveExperiments", "GetAlphaEvolveExperiment"),
        *("ListAlphaEvolvePrograms", "GetAlphaEvolveProgram"),
        *("GET /catalog/{view}", "POST /catalog/report"),
    ],
    "worker": [
        *("AcquirePrograms", "SubmitProgramsEvaluations", "RenewLease"),
        *(f"POST /work/{name}" for name in ("acquire", "renew", "hand-in", "submit", "void")),
    ],
    "editor": [
        *("StreamAssist", "CreateSession", "DeleteSession", "CreateAlphaEvolveProgram"),
        *("CreateAlphaEvolveExperiment", "DeleteAlphaEvolveExperiment"),
        *("StartExperiment", "ResumeExperiment", "StopExperiment"),
        "PATCH /catalog/experiment",
        *(f"POST /catalog/{name}" for name in ("program", "run", "resume")),
    ],
    "admin": ["CreateToken", "ListTokens", "RevokeToken"],
}
"""By route, the least role that may use it. A new route fails these tests until it is here."""


def allowed(role):
    order = list(ROLES)
    return {label for each in order[: order.index(role) + 1] for label in ROLES[each]}


def issue(running, role, project):
    return Tokens(running.service.store).create(Grant(Role(role), project))[1]


def target(owner):
    """Return a new running experiment, and a way to fill a path with its ids."""
    name = owner.running(title=TITLE)
    parts = name.split("/")
    ids = dict(zip(["project", "location", "collection", "engine", "session"], parts[1::2]))  # noqa: B905
    ids |= {"experiment": parts[-1], "program": f"{parts[-1]}-0", "number": "0"}
    return name, lambda path: re.sub(r"\{(\w+)[^}]*\}", lambda it: ids.get(it[1], "x"), path)


def attempts(client, running, fill):
    """Try everything, and yield each label with the status and the text of its answer."""
    if isinstance(client, Rpc):
        for method in METHODS:
            name = {method.name_field: fill(method.name_pattern)} if method.name_field else {}
            try:
                yield method.name, "OK", str(client.call(method.name, **name))
            except Refused as error:
                yield method.name, error.status, error.message
        return
    for route in build_app(running.service).routes:
        if isinstance(route, GuardedRoute):
            response = client.send(route.verb, fill(route.path))
            status = response.json()["error"]["status"] if response.is_error else "OK"
            yield route.name, status, response.text


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("scoped", [False, True])
def test_a_role_may_use_its_routes_and_no_other(transport, running, role, scoped):
    owner = Rest(running)
    client = transport(running, issue(running, role, owner.project if scoped else None))
    statuses = {label: status for label, status, _ in attempts(client, running, target(owner)[1])}
    assert set(statuses) <= allowed("admin")
    assert not {"UNAUTHENTICATED", "INTERNAL"} & set(statuses.values())
    wanted = allowed(role) & set(statuses) - ({"Metrics"} if scoped else set())
    assert {label for label, it in statuses.items() if it != "PERMISSION_DENIED"} == wanted


@pytest.mark.parametrize("token", [None, "wrong"])
def test_nothing_answers_without_a_token(transport, running, token):
    answers = attempts(transport(running, token), running, target(Rest(running))[1])
    assert {status for _, status, _ in answers} == {"UNAUTHENTICATED"}


def test_the_admin_of_another_project_sees_and_changes_nothing(transport, running):
    owner = Rest(running)
    name, fill = target(owner)
    stranger = transport(running, issue(running, "admin", owner.project + "x"))
    in_a_project = {it.name for it in METHODS if it.name_pattern.startswith("projects/")}
    for label, status, text in attempts(stranger, running, fill):
        assert TITLE not in text, label
        assert "EVOLVE-BLOCK" not in text, label
        assert label not in in_a_project or status == "PERMISSION_DENIED"
    with refused("NOT_FOUND"):
        stranger.get(name.replace(owner.project, owner.project + "x"))
    assert owner.get(name)["state"] == "RUNNING"


def test_routes_without_a_role_give_a_stranger_nothing(running):
    owner = Rest(running)
    name, fill = target(owner)
    others = [it for it in build_app(running.service).routes if not isinstance(it, GuardedRoute)]
    assert {route.path for route in others} >= PUBLIC
    for token in (None, issue(running, "admin", "another")):
        for route in others:
            for verb in getattr(route, "methods", None) or ["GET"]:
                response = Rest(running, token).send(verb, fill(route.path))
                assert response.is_success or route.path not in PUBLIC
                assert response.status_code < 500, route.path
                assert TITLE not in response.text, route.path
                assert "EVOLVE-BLOCK" not in response.text, route.path
    assert owner.get(name)["state"] == "RUNNING"


def test_a_projects_admin_manages_only_its_tokens(api, transport, running):
    made = api.call("CreateToken", token={"role": "admin", "project": api.project, "label": "Ops"})
    wide = api.call("CreateToken", token={"role": "viewer"})
    admin = transport(running, made.pop("secret"))
    for project in ("", "another"):
        with refused("PERMISSION_DENIED"):
            admin.call("CreateToken", token={"role": "viewer", "project": project})
    with refused("NOT_FOUND"):
        admin.call("RevokeToken", name=wide["name"])
    assert [each["name"] for each in admin.call("ListTokens")["tokens"]] == [made["name"]]
    admin.call("RevokeToken", name=made["name"])
    with refused("UNAUTHENTICATED"):
        admin.call("ListTokens")


def test_the_first_token_closes_an_open_server_for_good(store_url):
    with server(store_url, tokens={}) as running:
        anyone = Rest(running, None)
        made = anyone.call("CreateToken", token={"role": "admin"})
        Rest(running, made["secret"]).call("RevokeToken", name=made["name"])
    with server(store_url, tokens={}) as running, refused("UNAUTHENTICATED"):
        Rest(running, None).create()


def test_the_store_holds_no_secret(tmp_path):
    with server(tmp_path / "store.db") as running:
        made = Rest(running).call("CreateToken", token={"role": "worker", "label": "Findable"})
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("store.db*") if path.is_file())
    assert b"Findable" in stored
    assert made["secret"].encode() not in stored
    assert ADMIN.encode() not in stored


def test_a_page_of_another_origin_cannot_use_an_open_server(tmp_path):
    with server(tmp_path / "store.db", tokens={}) as running:
        api = Rest(running, None)
        path, port = f"/v1alpha/{api.engine}/sessions", running.url.rpartition(":")[2]
        for headers in (
            {"Origin": "https://pages.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
            {"Sec-Fetch-Site": "same-site"},
            {"Host": f"pages.example:{port}", "Origin": f"http://pages.example:{port}"},
        ):
            assert api.send("POST", path, headers).status_code == 403, headers
        assert api.call("ListSessions", parent=api.engine) == {}
        for headers in ({"Origin": running.url}, {"Host": f"[::1]:{port}"}):
            assert api.send("POST", path, headers).is_success, headers
        link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
        assert api.send("GET", path, link).is_success
