from tests.proxy.conftest import shop

__all__ = ["shop"]
