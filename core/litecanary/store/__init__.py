"""The only code that knows the Redis keys."""

from litecanary.store.connection import Connection
from litecanary.store.store import Store

__all__ = ["Connection", "Store", "connect"]


def connect(url: str | None = None) -> Store:
    """The store at `url`, or else at LITECANARY_REDIS_URL."""
    return Store(Connection(url))
