from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.postgres"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
settings.register_profile("long", settings(), derandomize=False, max_examples=5_000)


@pytest.fixture(scope="session")
def shared():
    """The outside test files, which stand beside the checkout where they are available."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Give every test a store and settings of its own."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("CLADIST_HOME", str(folder))
    for name in ("CLADIST_STORE", "CLADIST_SERVER", "CLADIST_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    return folder
