import os
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.postgres"]
QUICK = (
    *("source/", "propose/", "store/", "docs/test_links", "docs/test_reference"),
    *("search/test_contract", "search/test_population", "search/test_evolution"),
    *("evaluate/test_gates", "experiment/test_ask_tell", "engine/test_budgets", "tasks/test_load"),
)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
settings.register_profile("long", settings(), derandomize=False, max_examples=5_000)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Run only the quick subset.")


def pytest_ignore_collect(collection_path, config):
    name = collection_path.relative_to(config.rootpath).as_posix().removeprefix("tests/")
    is_test = collection_path.name.startswith("test_")
    return True if is_test and config.getoption("quick") and not name.startswith(QUICK) else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, a test may skip only if it is optional, or for a reason that .ci/run expects."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        reason, expected = report.longrepr[2], os.environ.get("EXPECTED_SKIPS", "")
        if not re.search(f"optional: {expected and '|'}{expected}", reason):
            report.outcome, report.longrepr = "failed", f"This skip is not expected. {reason}"
    return report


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
