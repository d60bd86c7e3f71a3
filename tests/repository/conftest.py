from tests.evaluate.conftest import tier

__all__ = ["tier"]
