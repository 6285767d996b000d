"""Everything that a status needs, read in one go."""

import time
from typing import NamedTuple

from litecanary import status
from litecanary.aliases import AliasState
from litecanary.errors import InputError
from litecanary.store.reader import Store
from litecanary.store.releases import open_obligations


class Standing(NamedTuple):
    state: AliasState
    notes: list[str]


def known_state(store: Store, alias: str) -> AliasState:
    if state := store.state(alias):
        return state
    known = ", ".join(other.alias for other in store.states()[:20]) or "none yet"
    raise InputError(f"litecanary has not been told about {alias!r}; its aliases: {known}")


def overview(store: Store, alias: str | None = None) -> list[Standing]:
    states = store.states() if alias is None else [known_state(store, alias)]
    fleet, controlled = store.fleet(), store.has_leader()
    standings = {s.alias: Standing(s, status.notes(s, fleet, controlled=controlled)) for s in states}
    for obligation in open_obligations(store, states, time.time()):
        standings[obligation.alias].notes.append(obligation.line())
    return list(standings.values())
