"""Gathers what a diagnosis needs."""

import time
from collections.abc import Iterable, Iterator

from litecanary.errors import InputError, StoreError
from litecanary.models.access import Permission
from litecanary.reporting import diagnostics
from litecanary.reporting.diagnostics import Diagnostic, Server
from litecanary.reporting.redis_faults import unreadable_state
from litecanary.services.use_cases import use_case
from litecanary.store import keys
from litecanary.store.cursor import read_cursor
from litecanary.store.release_records import read_open_exceptions
from litecanary.store.repair import moved_values
from litecanary.store.store import Store
from litecanary.store.webhook_queue import recently_given_up


@use_case(Permission.READ, "doctor")
def examine(store: Store) -> list[Diagnostic]:
    """Check Redis, the controller, the workers and their models."""
    return list(_findings(store))


def _findings(store: Store) -> Iterator[Diagnostic]:
    """An error that stops the examination is its last finding."""
    try:
        server = _server(store)
        yield from diagnostics.of_redis(server)
        if server.info is None:
            store.redis.call("PING")  # fails, with the cause, while Redis cannot write to its disk
        if store.identity() is None:
            text = "ACL WHOAMI is refused, so names are marked as unverified, and cannot approve or waive"
            yield Diagnostic("warning", "identity", text)
        yield from _mistyped(store, keys.every_key())
        for key, place in moved_values(store).items():
            text = f"something else overwrote the key {key!r}. Its value is now in {place!r}"
            yield Diagnostic("warning", "keys", f"{text}: stop what wrote it, then rename or delete that key")
        leader = store.redis.call("GET", keys.LEADER)
        caught_up = bool(store.redis.call("EXISTS", keys.HEARTBEAT))
        yield diagnostics.of_controller(leader and leader.decode(errors="replace"), caught_up, server.info)
        (states, unreadable), fleet, now = store.read_states(), store.fleet(), time.time()
        own = keys.every_key([state.alias for state in states], read_cursor(store).label_hours)
        yield from _mistyped(store, set(own) - set(keys.every_key()))
        for alias, cause in unreadable.items():
            yield Diagnostic("fault", "aliases", unreadable_state(alias, cause))
        for name, cause in recently_given_up(store, now).items():
            yield Diagnostic("warning", "webhooks", f"{name} refused a notice with {cause}: check its URL")
        yield from diagnostics.of_workers(fleet, states, now)
        yield from diagnostics.of_aliases(fleet, states)
        yield from diagnostics.of_models(fleet, states, now)
        for exception in read_open_exceptions(store, states, now):
            if exception.kind != "waiver":
                yield Diagnostic("warning", "owed", exception.line())
    except (StoreError, InputError) as error:
        yield Diagnostic("fault", "redis", str(error).removeprefix("Redis: "))


def _mistyped(store: Store, candidates: Iterable[str]) -> list[Diagnostic]:
    return [Diagnostic("fault", "keys", text) for text in store.redis.mistyped(sorted(candidates)).values()]


def _server(store: Store) -> Server:
    config = store.redis.call_if_allowed("CONFIG GET", "save")
    return Server(
        info=store.info(),
        snapshots=config.get("save") if config else None,
        clock_ahead=store.redis.clock_offset(),
        eviction_risk=store.eviction_risk(),
    )
