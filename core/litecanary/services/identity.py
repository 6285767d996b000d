"""The actor behind a Redis connection, for clients that reach Redis themselves."""

import getpass
import os

from litecanary.models.actor import Actor
from litecanary.store.store import Store


def redis_actor(store: Store) -> Actor:
    """The Redis user; or, where Redis refuses to name it, the system's login, unverified."""
    user = store.identity()
    if user is None:
        return Actor(system_login() or "unknown", verified=False)
    return Actor(user, verified=True, person=os.environ.get("USER", "") if user == "default" else "")


def system_login() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container whose user has no name
        return None
