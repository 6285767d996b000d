"""Gathers what a diagnosis needs."""

import time
from collections.abc import Iterator

from litecanary.errors import InputError, StoreError
from litecanary.reporting import diagnostics
from litecanary.reporting.diagnostics import Diagnostic, Server
from litecanary.store import keys
from litecanary.store.release_records import read_open_exceptions
from litecanary.store.store import Store


def examine(store: Store) -> Iterator[Diagnostic]:
    """An error that stops the examination is its last finding."""
    try:
        leader = store.redis.call("GET", keys.LEADER)
        yield from diagnostics.of_redis(_server(store))
        caught_up = bool(store.redis.call("EXISTS", keys.HEARTBEAT))
        yield diagnostics.of_controller(leader and leader.decode(errors="replace"), caught_up)
        states, fleet, now = store.states(), store.fleet(), time.time()
        yield from diagnostics.of_workers(fleet, states, now)
        yield from diagnostics.of_aliases(fleet, states)
        yield from diagnostics.of_models(fleet, states, now)
        for exception in read_open_exceptions(store, states, now):
            if exception.kind != "waiver":
                yield Diagnostic("warning", "owed", exception.line())
    except (StoreError, InputError) as error:
        yield Diagnostic("fault", "redis", str(error).removeprefix("Redis: "))


def _server(store: Store) -> Server:
    info = store.redis.call_if_allowed("INFO")
    config = store.redis.call_if_allowed("CONFIG GET", "save")
    clock = store.redis.call_if_allowed("TIME")
    return Server(
        info=info,
        snapshots=config.get("save") if config else None,
        clock_ahead=clock[0] + clock[1] / 1e6 - time.time() if clock else None,
        eviction_risk=store.eviction_risk() if info else None,
    )
