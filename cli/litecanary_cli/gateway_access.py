"""How `eval` and `compare` authenticate to the gateway: with the admin key, or a team's key and a grant."""

import os
import time
from collections.abc import Callable
from functools import lru_cache

from litecanary.errors import InputError
from litecanary.models.grant import GRANT_SECONDS
from litecanary_gate.evaluation import GatewayClient

TEAM_KEY = "LITECANARY_GATEWAY_KEY"
ADMIN_KEYS = ("LITECANARY_ADMIN_KEY", "LITELLM_MASTER_KEY")


def gateway_client(
    url: str, alias: str, versions: list[str], timeout: float, judge: str | None = None
) -> GatewayClient:
    for name in ADMIN_KEYS:
        if key := os.environ.get(name, "").strip():
            return GatewayClient(url, key, timeout)
    if key := os.environ.get(TEAM_KEY, "").strip():
        return GatewayClient(url, key, timeout, _grants(alias, versions, judge))
    raise InputError(
        f"this needs a key for the gateway: set {TEAM_KEY} to one that may call {alias}, "
        f"or {' or '.join(ADMIN_KEYS)} to the admin key"
    )


def _grants(alias: str, versions: list[str], judge: str | None) -> Callable[[], str]:
    """Gives a grant that has at least half of its life left."""
    from litecanary.client import open_client
    from litecanary.services.evaluation import grant

    client = open_client()

    @lru_cache(maxsize=1)
    def for_period(period: float) -> str:
        return client.call(grant, alias, versions, judge)

    def current() -> str:
        return for_period(time.time() // (GRANT_SECONDS / 2))

    current()  # a refusal comes before any work
    return current
