"""Letting a team ask its own alias's versions at the gateway, without the gateway's admin key."""

import time
from typing import Annotated

from msgspec import Meta

from litecanary.errors import Conflict
from litecanary.models.access import Permission
from litecanary.models.actor import Actor
from litecanary.models.command import check_name
from litecanary.models.grant import GRANT_SECONDS, Grant
from litecanary.services.use_cases import use_case
from litecanary.services.visibility import require_visible
from litecanary.store.gateway import GatewayStore
from litecanary.store.store import Store


@use_case(Permission.RELEASE)
def grant(
    store: Store,
    actor: Actor,
    alias: str,
    versions: Annotated[list[str], Meta(max_length=32)],
    judge: str | None = None,
) -> str:
    """A value for x-litecanary-grant, with which a key that may call the alias can name these versions."""
    names = [check_name("version", name) for name in versions]
    require_visible(store, actor, *names, *([check_name("judge", judge)] if judge else []))
    if not (secret := GatewayStore(store.redis).secret()):
        raise Conflict("this Redis has no key to sign a grant with: no controller has run on it")
    return Grant(alias, names, judge, actor.label, time.time() + GRANT_SECONDS).sign(secret)
