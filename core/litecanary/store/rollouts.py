"""An alias's rollouts by id, each with its checks and its plots. The newest MAX_ROLLOUTS are kept."""

from contextlib import suppress

from litecanary.common.serialization import S, encode
from litecanary.errors import InputError
from litecanary.models.alias import MAX_ROLLOUTS, AliasState
from litecanary.models.history import Event, Transition
from litecanary.models.rollout import Rollout, StoredRollout
from litecanary.models.timeline import Timeline
from litecanary.store import keys
from litecanary.store.commit import Commit
from litecanary.store.connection import WrongType
from litecanary.store.store import Store


def read_rollout(store: Store, state: AliasState, rollout_id: str) -> Rollout | None:
    """One that is no longer kept is still found in the history, as it was at its last step."""
    if state.rollout and state.rollout.id == rollout_id:
        return state.rollout
    if stored := _field(store, keys.rollouts(state.alias), rollout_id, StoredRollout):
        return stored.rollout
    steps = store.history(state.alias)
    return next((step.rollout for step in steps if step.rollout and step.rollout.id == rollout_id), None)


def read_steps(store: Store, alias: str, rollout_id: str) -> list[Transition]:
    """Oldest first. They begin with its start, unless the history has lost that."""
    found = []
    for step in store.history(alias):
        if step.rollout and step.rollout.id == rollout_id:
            found.append(step)
            if step.event in (Event.STARTED, Event.PINNED):
                break
    return found[::-1]


def read_timeline(store: Store, alias: str, rollout_id: str) -> Timeline:
    latest = _field(store, keys.TIMELINES, alias, Timeline)
    if latest and latest.rollout == rollout_id:
        return latest
    return _field(store, keys.rollouts(alias), keys.timeline_field(rollout_id), Timeline) or Timeline()


def keep_timeline(commit: Commit, alias: str, timeline: Timeline) -> None:
    commit.write("HSET", keys.TIMELINES, alias, encode(timeline))


def archive_timeline(commit: Commit, state: AliasState, timeline: Timeline) -> None:
    """Keeps a rollout's timeline once the next rollout's has replaced it."""
    if timeline.rollout in (state.rollout_ids or ()):
        commit.write(
            "HSET", keys.rollouts(state.alias), keys.timeline_field(timeline.rollout), encode(timeline)
        )


def carry_over(store: Store, state: AliasState, commit: Commit) -> None:
    """Stores by id the rollouts that release 0.1.0 kept only in the history."""
    found = {state.rollout.id: state.rollout} if state.rollout else {}
    with suppress(WrongType):
        for step in store.history(state.alias):
            if len(found) == MAX_ROLLOUTS:
                break
            if step.rollout:
                found.setdefault(step.rollout.id, step.rollout)
    for rollout in found.values():
        commit.keep_rollout(state.alias, rollout)
    state.rollout_ids = list(reversed(found))


def _field(store: Store, key: str, name: str, kind: type[S]) -> S | None:
    with suppress(InputError, WrongType):
        return store.field(key, name, kind)
    return None
