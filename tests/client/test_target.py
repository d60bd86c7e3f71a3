"""Which server a command talks to, and what that server is sent."""

import io
import json
import stat
from pathlib import Path

import pytest
from cryptography import x509

from cladist.client.target import resolve
from cladist.server import tls
from tests.client.mocks import mock_server
from tests.runs import ae
from tests.server.servers import ADMIN, server


@pytest.fixture
def two():
    with mock_server() as one, mock_server() as other:
        yield one, other


def token_sent(mock, *flags):
    assert ae("experiment", "list", *flags).code == 0
    return mock.requests.pop().token


def test_a_saved_token_is_private_and_goes_only_to_its_server(two, home, monkeypatch):
    own, other = two
    monkeypatch.setattr("sys.stdin", io.StringIO("\ufeff\r\nsecret\r\n"))
    assert "secret" not in ae("config", "--server", own.url, "--token", "-", "--json").out
    assert "nothing was saved" in ae("config", "--token", "-").err  # the input is empty by now
    assert "secret" not in ae("config", "show").out
    assert stat.S_IMODE((home / "profiles.json").stat().st_mode) == 0o600
    assert token_sent(own) == token_sent(own, "--server", f"{own.url}/") == "Bearer secret"
    assert token_sent(other, "--server", other.url) is None
    ae("config", "--base-url", other.url)
    assert token_sent(other) is None


def test_the_variables_token_goes_only_to_the_variables_server(two, monkeypatch):
    own, other = two
    monkeypatch.setenv("CLADIST_TOKEN", "secret")
    assert token_sent(own, "--server", own.url) == "Bearer secret"
    Path(".env").write_text(f"PROJECT_ID=1\nBASE_URL={other.url}\n")
    assert token_sent(other) is None
    monkeypatch.setenv("CLADIST_SERVER", own.url)
    assert token_sent(own) == "Bearer secret"
    assert token_sent(other, "--server", other.url) is None


def test_googles_credentials_file_goes_only_to_its_server(two, monkeypatch):
    own, other = two
    Path("file.json").write_text(json.dumps({"token": "secret", "token_url": f"{own.url}/token"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "file.json")
    assert token_sent(own, "--server", own.url) == "Bearer secret"
    assert token_sent(other, "--server", other.url) is None


def test_neither_a_redirect_nor_a_proxy_takes_the_token_elsewhere(two, monkeypatch):
    elsewhere = two[0]
    monkeypatch.setenv("CLADIST_TOKEN", "secret")
    for name, value in {"http_proxy": elsewhere.url, "no_proxy": "", "NO_PROXY": ""}.items():
        monkeypatch.setenv(name, value)
    with mock_server(lambda _: (307, "", {"Location": elsewhere.url})) as mock:
        ran = ae("experiment", "list", "--server", mock.url)
    assert (ran.code, "answered 307" in ran.err, elsewhere.requests) == (1, True, [])


@pytest.mark.parametrize(
    ("text", "server", "noted"),
    [
        ("PROJECT_ID=7\nBASE_URL=localhost:1\n", "https://localhost:1", False),
        (
            "\ufeffexport PROJECT_ID = '7'\r\n\r\nBASE_URL=\"HTTP://[::1]:1/\" # x\r\n",
            "http://[::1]:1",
            False,
        ),
        ("BASE_URL=http://localhost:3000\n", None, False),
        ("PROJECT_ID=7\nBASE_URL=discoveryengine.googleapis.com\n", None, False),
        ("PROJECT_ID=7\nBASE_URL=https://shop.invalid\n", None, True),
        ("PROJECT_ID=7\nBASE_URL=\nOTHER=localhost\n", None, False),
    ],
)
def test_a_dotenv_can_name_only_a_server_that_the_user_trusts(text, server, noted):
    Path(".env").write_bytes(text.encode())
    notes = []
    found = resolve({}, notes.append)
    assert (found.server, bool(notes)) == (server, noted)
    assert found.project == ("7" if "PROJECT_ID" in text else None)


def test_flags_come_before_the_dotenv_and_that_before_the_profile():
    ae("config", "--project=saved", "--location=us", "--engine=saved", "--session=saved")
    Path(".env").write_text("PROJECT_ID=file\nENGINE=file\nLOCATION=eu\n")
    shown = ae("--json", "--project", "flag", "--compact", "config", "show").json
    found = [shown[key] for key in ("Project", "Location", "Engine", "Session")]
    assert found == ["flag", "eu", "file", "saved"]


def test_profiles_switch_and_a_store_can_still_be_named(two, tmp_path):
    mock = two[0]
    ae("config", "--name", "team", "--server", mock.url)
    assert ae("config", "list", "--json").json == [{"name": "team", "active": False}]
    assert (ae("config", "switch", "tema").code, ae("config", "switch", "team").code) == (2, 0)
    for flags in (["--server", "none"], ["--store", tmp_path / "a.db"]):
        assert (ae("experiment", "list", *flags).code, mock.requests) == (0, [])
    assert token_sent(mock) is None


def test_a_private_certificate_is_refused_until_it_is_named(tmp_path, monkeypatch):
    identity = tls.generated(tmp_path / "tls", "127.0.0.1")
    with server(tmp_path / "store.db", identity=identity) as running:
        ae("config", "--server", running.url, "--token", ADMIN)
        ran = ae("config", "test")
        assert (ran.code, "CLADIST_CA_FILE" in ran.err) == (1, True)
        with monkeypatch.context() as patch:
            patch.setenv("CLADIST_CA_FILE", str(identity.certificate))
            assert ae("config", "test").code == 0
        ae("config", "--ca-file", identity.certificate)
        assert ae("config", "test").code == 0


def test_a_certificate_for_another_name_is_refused_with_its_own_cure(tmp_path, monkeypatch):
    monkeypatch.setattr(tls, "_name", lambda _: x509.DNSName("elsewhere.test"))
    identity = tls.generated(tmp_path / "tls", "127.0.0.1")
    with server(tmp_path / "store.db", identity=identity) as running:
        ae("config", "--server", running.url, "--ca-file", identity.certificate)
        ran = ae("config", "test")
    assert (ran.code, "--host NAME" in ran.err, "CLADIST_CA_FILE" in ran.err) == (1, True, False)


@pytest.mark.parametrize(
    "url", ["ftp://localhost", "http://me:hunter2@localhost", "http://", "localhost:x"]
)
def test_a_wrong_url_is_refused_and_not_repeated(url):
    ran = ae("config", "--server", url)
    assert (ran.code, "http://127.0.0.1:8080" in ran.err, "hunter2" in ran.err) == (2, True, False)


@pytest.mark.parametrize("path", ["../out.py", "a/../../../out.py"])
@pytest.mark.parametrize("nickname", ["x", "../x"])
def test_a_servers_files_stay_inside_the_folder(tmp_path, nickname, path):
    files = [{"path": f"../{path}", "content": "1"}, {"path": "main.py", "content": "1"}]
    answer = {
        "name": "e",
        "nickname": nickname,
        "state": "RUNNING",
        "files": {path: "1"},
        "artifacts": {},
        "programs": [{"name": "e-1", "lockToken": "t", "content": {"files": files}}],
    }
    with mock_server(lambda _: (200, answer, {})) as mock:
        for command in ("program acquire e --program-dir a/b/c/in", "program save e-1 a/b/c/in"):
            ran = ae(*command.split(), "--server", mock.url)
            assert (ran.code, "outside" in ran.err) == (2, True), ran.err
    assert not list(tmp_path.rglob("*.py"))
