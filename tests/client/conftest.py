import pytest

from tests.server.servers import ADMIN, Rest, server


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with server(tmp_path_factory.mktemp("server") / "store.db") as running:
        yield running


@pytest.fixture
def api(running, monkeypatch):
    """A client with a project of its own, on the server that commands now use."""
    monkeypatch.setenv("CLADIST_SERVER", running.url)
    monkeypatch.setenv("CLADIST_TOKEN", ADMIN)
    return Rest(running)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("CLADIST_CA_FILE", "REQUESTS_CA_BUNDLE", "GOOGLE_APPLICATION_CREDENTIALS"):
        monkeypatch.delenv(name, raising=False)
