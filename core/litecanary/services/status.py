"""What an alias serves now, and what has happened to it."""

import heapq
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any

from msgspec import Meta, Struct

from litecanary.errors import InputError, NotFound
from litecanary.models.access import Permission
from litecanary.models.alias import AliasState
from litecanary.models.fleet import Fleet
from litecanary.models.history import Transition
from litecanary.reporting import history, status
from litecanary.reporting.forecast import Forecast, forecast
from litecanary.reporting.redis_faults import lease_problem, unreadable_state
from litecanary.services.use_cases import use_case
from litecanary.store.release_records import aliases_with_waivers, read_open_exceptions
from litecanary.store.store import Store

Count = Annotated[int, Meta(ge=1, le=10**9)]


class AliasStatus(Struct, frozen=True):
    state: AliasState
    notes: list[str]
    controlled: bool = True  # a controller is leading
    forecast: Forecast | None = None  # of a live rollout


class PlanInputs(Struct, frozen=True):
    policy: dict[str, Any]
    rates: tuple[float, float] | None  # recent requests and labels a second


def known_state(store: Store, alias: str) -> AliasState:
    if state := store.state(alias):
        return state
    known = ", ".join(other.alias for other in store.states()[:20]) or "none yet"
    raise NotFound(f"litecanary does not manage {alias!r}; its aliases: {known}")


@use_case(Permission.READ, "status", filters=True)
def overview(store: Store, alias: str | None = None) -> list[AliasStatus]:
    """The state of one alias, or of every alias that the caller may see."""
    return list(each_status(store, alias))


def each_status(store: Store, alias: str | None = None) -> Iterator[AliasStatus]:
    """A state is hundreds of objects. A caller that keeps none spares the garbage collector most work."""
    unreadable: dict[str, str] = {}
    states = store.each_state(unreadable) if alias is None else [known_state(store, alias)]
    fleet, controlled, waived = store.fleet(), store.has_leader(), aliases_with_waivers(store)
    problem = None if controlled else lease_problem(store.info())
    for state in states:
        found = _status(state, fleet, controlled)
        found.notes.extend(one.line() for one in read_open_exceptions(store, [state], time.time(), waived))
        if problem:
            found.notes.append(problem)
        yield found
    for name, cause in unreadable.items():
        yield AliasStatus(_as_routed(store, name), [unreadable_state(name, cause)], controlled)


def _status(state: AliasState, fleet: Fleet, controlled: bool) -> AliasStatus:
    ahead = None
    if live := state.live:
        ahead = forecast(live, time.time(), controlled=controlled)
        live.time_left = ahead.seconds
    return AliasStatus(state, status.notes(state, fleet, controlled=controlled), controlled, ahead)


def _as_routed(store: Store, alias: str) -> AliasState:
    """Stands in for a state that cannot be read."""
    state = AliasState.new(alias)
    with suppress(InputError):
        if route := store.route(alias):
            state.baseline = route.baseline
    return state


@use_case(Permission.READ, "history", filters=True)
def transitions(store: Store, alias: str | None = None, last: Count | None = None) -> list[Transition]:
    """The newest `last` of an alias's history, or of all that the caller may see, oldest first."""
    return list(_newest_steps(store, alias, last))[::-1]


@use_case(Permission.READ, filters=True)
def history_text(store: Store, alias: str | None = None, last: Count | None = None) -> list[str]:
    """The steps of `history` in words, without the policy and the evidence that are most of their size."""
    return list(map(history.entry, _newest_steps(store, alias, last)))[::-1]


def _newest_steps(store: Store, alias: str | None, last: int | None) -> Iterator[Transition]:
    states, unreadable = store.read_states() if alias is None else ([known_state(store, alias)], {})
    histories = map(store.history, [*(state.alias for state in states), *unreadable])
    return islice(heapq.merge(*histories, key=lambda step: step.at, reverse=True), last)


@use_case(Permission.READ)
def plan_inputs(store: Store, alias: str) -> PlanInputs:
    """An alias's policy and recent traffic."""
    state = store.state(alias)
    return PlanInputs(store.alias_settings(alias).policy, state.traffic.rates(time.time()) if state else None)
