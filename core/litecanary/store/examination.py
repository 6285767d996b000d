"""Gathers what a diagnosis needs."""

import time
from collections.abc import Iterator
from typing import Any

from redis.exceptions import ResponseError

from litecanary import diagnosis
from litecanary.diagnosis import Finding, Server
from litecanary.errors import InputError, StoreError
from litecanary.store import keys
from litecanary.store.reader import Store
from litecanary.store.releases import open_obligations


def examine(store: Store) -> Iterator[Finding]:
    """An error that stops the examination is its last finding."""
    try:
        leader = store.redis.call("GET", keys.LEADER)
        yield from diagnosis.of_redis(_server(store))
        caught_up = bool(store.redis.call("EXISTS", keys.HEARTBEAT))
        yield diagnosis.of_controller(leader and leader.decode(errors="replace"), caught_up)
        states, fleet, now = store.states(), store.fleet(), time.time()
        yield from diagnosis.of_workers(fleet, states, now)
        yield from diagnosis.of_aliases(fleet, states)
        yield from diagnosis.of_models(fleet, states, now)
        for obligation in open_obligations(store, states, now):
            if obligation.kind != "waiver":
                yield Finding("warning", "owed", obligation.line())
    except (StoreError, InputError) as error:
        yield Finding("fault", "redis", str(error).removeprefix("Redis: "))


def _server(store: Store) -> Server:
    info, config = _if_allowed(store, "INFO"), _if_allowed(store, "CONFIG GET", "save")
    clock = _if_allowed(store, "TIME")
    return Server(
        info=info,
        snapshots=config.get("save") if config else None,
        clock_ahead=clock[0] + clock[1] / 1e6 - time.time() if clock else None,
        eviction_risk=store.eviction_risk() if info else None,
    )


def _if_allowed(store: Store, *command: str) -> Any:
    """None where an ACL or a managed service refuses the command."""
    try:
        return store.redis.call(*command)
    except StoreError as error:
        if not isinstance(error.__cause__, ResponseError):
            raise
    return None
