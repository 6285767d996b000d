"""Everything that a status needs, read in one go."""

import time
from typing import NamedTuple

from litecanary.errors import InputError
from litecanary.models.alias import AliasState
from litecanary.reporting import status
from litecanary.store.release_records import read_open_exceptions
from litecanary.store.store import Store


class AliasStatus(NamedTuple):
    state: AliasState
    notes: list[str]


def known_state(store: Store, alias: str) -> AliasState:
    if state := store.state(alias):
        return state
    known = ", ".join(other.alias for other in store.states()[:20]) or "none yet"
    raise InputError(f"litecanary has not been told about {alias!r}; its aliases: {known}")


def overview(store: Store, alias: str | None = None) -> list[AliasStatus]:
    states = store.states() if alias is None else [known_state(store, alias)]
    fleet, controlled = store.fleet(), store.has_leader()
    statuses = {s.alias: AliasStatus(s, status.notes(s, fleet, controlled=controlled)) for s in states}
    for exception in read_open_exceptions(store, states, time.time()):
        statuses[exception.alias].notes.append(exception.line())
    return list(statuses.values())
