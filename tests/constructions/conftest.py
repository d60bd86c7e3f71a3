from tests.behaviour.conftest import place  # noqa: F401
