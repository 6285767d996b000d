"""Registering versions and the aliases' settings."""

from collections.abc import Mapping, Sequence

from litecanary.aliases import AliasSettings, AliasState
from litecanary.errors import InputError
from litecanary.store import keys
from litecanary.store.commit import Commit
from litecanary.store.reader import Store
from litecanary.stored import encode
from litecanary.versions import Version

ATTEMPTS = 5


def register(
    store: Store, versions: Sequence[Version], aliases: Mapping[str, AliasSettings], by: str, now: float
) -> list[str]:
    """Stores all of it or none of it, and says what changed."""
    ahead = {route.alias for worker in store.fleet().workers for route in worker.ahead}
    if lost := ahead & aliases.keys():
        raise InputError(f"Redis has lost what {min(lost)} serves: first let a controller put it back")
    for _ in range(ATTEMPTS):
        commit = Commit()
        changes = [
            f"version {version.name} registered" for version in versions if _add(commit, store, version)
        ]
        changes += [
            f"alias {alias} configured"
            for alias, settings in aliases.items()
            if _configure(commit, store, alias, settings, by, now)
        ]
        if not changes or commit.apply(store.redis):
            return changes
    raise InputError("the aliases kept changing meanwhile; nothing was applied, so try again")


def _add(commit: Commit, store: Store, version: Version) -> bool:
    registered = store.field(keys.VERSIONS, version.name, Version)
    if registered and registered != version:
        raise InputError(
            f"version {version.name} is already registered with other content: give the new content a new name"
        )
    if not registered:
        commit.expect(keys.VERSIONS, "", version.name)
        commit.write("HSET", keys.VERSIONS, version.name, encode(version))
    return not registered


def _configure(
    commit: Commit, store: Store, alias: str, settings: AliasSettings, by: str, now: float
) -> bool:
    state = store.state(alias)
    if state and store.field(keys.SETTINGS, alias, AliasSettings) == settings:
        return False
    state = state or AliasState.new(alias)
    read_at, state.policy = state.revision, settings.policy
    commit.write("HSET", keys.SETTINGS, alias, encode(settings))
    commit.record(state.transition("configured", by, encode(settings).decode(), now))
    commit.save(state, read_at=read_at)
    return True
