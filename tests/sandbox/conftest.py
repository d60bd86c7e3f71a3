from tests.evaluate.conftest import account, no_forced_tier, tier  # noqa: F401
