"""Who may see and do what, in ``ae dashboard`` and behind a server's tokens."""

import io
import zipfile
from contextlib import ExitStack, closing

import httpx2
import pytest

from cladist.core.access import Grant, Role
from cladist.core.experiment import State
from cladist.store.tokens import Tokens
from tests.dashboard.made import VIEWS, files, making, scored, trap
from tests.runs import ae
from tests.server.servers import Rest, server


def client(url, link=None):
    found = httpx2.Client(base_url=url, trust_env=False, timeout=120)
    if link:
        assert found.get(link).status_code == 303
    return closing(found)


def test_without_the_key_a_local_user_sees_and_changes_nothing(site):
    with making(site.store, "guarded", scored(1)) as it, client(site.url) as guest:
        assert guest.get("/sign-in?token=guess").status_code == 401
        for path in (
            "",
            "/programs",
            "/programs/0",
            "/programs/0/download",
            "/patch",
            "/report",
            "/csv",
            "/jsonl",
            "/best",
        ):
            page = guest.get(f"/experiments/guarded{path}")
            assert (page.status_code, "EVOLVE" in page.text) == (401, False)
        assert "guarded" not in guest.get("/").text
        for control in ("stop", "resume", "hint", "withdraw"):
            sent = guest.post(f"/experiments/guarded/{control}", data={"text": "A hint"})
            assert sent.status_code == 401
        assert (it.records.experiment().state, it.records.experiment().hints) == (State.RUNNING, ())


@pytest.mark.parametrize(
    "headers",
    [{"origin": "http://127.0.0.1:1"}, {"sec-fetch-site": "same-site"}, {"host": "rebound.test"}],
)
def test_other_origins_are_refused_even_with_the_key(site, headers):
    key = {"authorization": f"Bearer {site.link.partition('token=')[2]}"}
    with client(site.url) as browser:
        sent = browser.post("/experiments/climb/hint", data={"text": "x"}, headers=headers | key)
    assert sent.status_code == 403
    assert site.store.find("climb").experiment().hints == ()


def test_pages_forbid_inline_code_and_the_cookie_is_kept_from_scripts(site):
    with client(site.url) as browser:
        cookie = browser.get(site.link).headers["set-cookie"].lower()
        assert "httponly" in cookie and "samesite=lax" in cookie
        for path in ("/", "/experiments/climb", "/experiments/absent", "/sign-in"):
            policy = browser.get(path).headers["content-security-policy"]
            assert "default-src 'none'" in policy and "unsafe" not in policy


@pytest.mark.parametrize("target", ["//other.test", "/\\other.test", "https://other.test", "/\t/x"])
def test_signing_in_leads_only_to_our_own_pages(site, target):
    with client(site.url) as browser:
        sent = browser.post("/sign-in", data={"token": site.link, "next": target})
    assert sent.headers["location"] == "/"


def test_bad_input_gets_a_reason(site):
    one, ended = "/experiments/climb", "/experiments/ended"
    with making(site.store, "ended", scored(1), task={"scorer": {"root": "/", "script": "/e.py"}}):
        pass
    with client(site.url, site.link) as browser:
        for path, form, words in [
            (f"{one}/hint", {"text": " "}, "A hint needs"),
            (f"{one}/hint", {"text": "x" * 100_000}, "A form takes at most"),
            (f"{ended}/resume", {"max_programs": "many"}, "must be a number"),
            (f"{ended}/resume", {"max_programs": "-3"}, "already used 1 program"),
            (f"{ended}/resume", {"max_cost": "inf"}, "max_cost"),
            (f"{one}/stop", {}, "Cannot stop"),
        ]:
            sent = browser.post(path, data=form)
            assert (sent.status_code, words in sent.text) == (400, True), words
        for tail in ("99", "x", "9" * 30, "7/download", "1/artifact?name=none"):
            assert browser.get(f"{one}/programs/{tail}").status_code == 404
        odd = "?page=999999&sort=x&status=x&q=%00%ff&against=x&x=y&program=999&parent=-1"
        odd += "&cause=9&scale=x"
        for view in VIEWS:
            assert browser.get(one + view + odd).status_code == 200


def test_downloads_are_exact_and_never_pages(site):
    one = "/experiments/climb"
    with client(site.url, site.link) as browser:
        patch = ae("--store", site.store.database.label, "results", "patch", "climb").out
        assert browser.get(f"{one}/patch").text == patch != ""
        assert browser.get(f"{one}/programs/4/download").text == files(4)["main.py"]
        packed = zipfile.ZipFile(io.BytesIO(browser.get(f"{one}/programs/6/download").content))
        assert packed.read("lib/extra.py") == b"EXTRA = 1\n"
        for tail in ("download", "artifact"):
            query = {"name": trap("artifact")}
            sent = browser.get(f"/experiments/planted/programs/1/{tail}", params=query)
            assert sent.headers["content-type"] == "application/octet-stream"
            assert sent.headers["content-disposition"].startswith("attachment;")


def test_a_server_has_the_same_pages_behind_its_tokens(tmp_path):
    with server(tmp_path / "store.db") as running, ExitStack() as stack:
        api, tokens = Rest(running), Tokens(running.service.store)
        name = api.running(title="Our secret")
        one = f"/experiments/{running.service.store.find(name).experiment().nickname}"

        def signed_in(role, project=api.project):
            token, secret = tokens.create(Grant(role, project))
            return stack.enter_context(client(running.url, f"/sign-in?token={secret}")), token

        with client(running.url) as nobody:
            for path in ("/", one, f"{one}/report", f"{one}/programs/0/download"):
                sent = nobody.get(path)
                assert (sent.status_code, 'name="token"' in sent.text) == (401, True)
            assert nobody.post("/sign-in", data={"token": "wrong"}).status_code == 401

        stranger, _ = signed_in(Role.ADMIN, "another")
        assert "Our secret" not in stranger.get("/").text
        assert stranger.get(f"/compare?e={name}").status_code == 404
        assert stranger.post(f"{one}/stop").status_code == 404

        worker, token = signed_in(Role.WORKER)
        assert all("Our secret" in worker.get(one + view).text for view in VIEWS)
        assert worker.post(f"{one}/stop").status_code == 403
        tokens.revoke(token.id)
        assert worker.get(one).status_code == 401

        editor, _ = signed_in(Role.EDITOR)
        editor.post(f"{one}/stop")
        assert api.get(name)["state"] == "PAUSED"
        editor.post(f"{one}/resume", data={"max_programs": 9})
        assert api.wait_for(name, "RUNNING")["config"]["runSettings"]["maxPrograms"] == 9
        editor.post("/sign-out")
        assert editor.get(one).status_code == 401
