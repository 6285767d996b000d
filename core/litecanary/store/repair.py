"""Takes back the shared keys that something else has overwritten. Its values are moved, never deleted."""

import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path

from litecanary.common.serialization import encode
from litecanary.store import cursor, keys
from litecanary.store.connection import Refused
from litecanary.store.store import Store

# An empty key in place of one of these would lift a gate, a login or a limit that someone has set.
_LEFT_TO_A_PERSON = (keys.VERSIONS, keys.SETTINGS, keys.APPROVALS, keys.TOKENS, keys.OWNERS)
_REBUILT = (keys.REVISIONS, keys.ROUTES, keys.CURSOR)  # from the other keys, so they come last
REPAIRABLE = (*(key for key in keys.every_key() if key not in (*_LEFT_TO_A_PERSON, *_REBUILT)), *_REBUILT)

_SCRIPT = Path(__file__).with_name("repair.lua").read_bytes()


def repair(store: Store, candidates: Iterable[str] = REPAIRABLE, serial: str = "") -> dict[str, str]:
    """Where each key's value went. `serial` is that of the caller's last commit, if it leads."""
    moved = {}
    for key in store.redis.mistyped(candidates):
        names = key, keys.moved(key), f"{keys.moved(key)}:{time.time_ns()}"
        with suppress(Refused):  # as by a role that may not rename
            fields = chain.from_iterable(_contents(store.unlimited(), key, serial).items())
            if name := store.redis.call("EVAL", _SCRIPT, len(names), *names, keys.type_of(key), *fields):
                moved[key] = name.decode()
    return moved


def moved_values(store: Store) -> dict[str, str]:
    """Those that are still there, by the key that they were found in."""
    return {
        key: keys.moved(key) for key in REPAIRABLE if store.redis.call_if_allowed("EXISTS", keys.moved(key))
    }


def _contents(store: Store, key: str, serial: str) -> dict[str, str | bytes]:
    if key == keys.CURSOR:
        return {"serial": serial, "cursor": encode(cursor.after_loss(store.redis))}
    if key == keys.REVISIONS:
        return {state.alias: str(state.revision) for state in store.states() if state.revision}
    if key == keys.ROUTES:
        return {state.alias: encode(state.route().published()) for state in store.states()}
    return {}
