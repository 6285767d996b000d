"""Registering versions and the aliases' settings."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec import convert, to_builtins

from litecanary.common.serialization import encode
from litecanary.config.audience import rules_of
from litecanary.config.manifest import Manifest
from litecanary.errors import Conflict
from litecanary.lifecycle import exclusions
from litecanary.models.access import Permission
from litecanary.models.actor import Actor
from litecanary.models.alias import AliasSettings
from litecanary.models.audience import Rule, excludes_more
from litecanary.models.history import Event
from litecanary.models.policy import GatewayPolicy
from litecanary.models.version import Version
from litecanary.reporting.audience import lifted
from litecanary.services.use_cases import use_case
from litecanary.services.visibility import judge_in, require_own_names, require_visible
from litecanary.store import capture, keys
from litecanary.store.commit import Commit
from litecanary.store.connection import NotPermitted
from litecanary.store.store import Store
from litecanary.store.version_owners import add_owners

ATTEMPTS = 20


@use_case(Permission.ADMINISTER, filters=True)
def apply(store: Store, actor: Actor, manifest: dict[str, Any]) -> list[str]:
    """Register versions and the aliases' settings, given the content of the file, and say what changed."""
    return apply_manifest(store, actor, Manifest.parse(manifest, "manifest"))


def apply_manifest(store: Store, actor: Actor, manifest: Manifest) -> list[str]:
    """Stores all of it or none of it, and says what changed."""
    versions, aliases, now = manifest.all_versions(), manifest.alias_settings(), time.time()
    for alias, settings in aliases.items():
        actor.require(alias)
        require_visible(store, actor, *judge_in(settings.get("policy", {})))
    require_own_names(store, actor, manifest.versions)
    require_visible(store, actor, *{version.model for version in versions})
    ahead = {route.alias for worker in store.fleet().workers for route in worker.ahead}
    if lost := ahead & aliases.keys():
        raise Conflict(f"Redis has lost what {min(lost)} serves: first let a controller restore it")
    for _ in range(ATTEMPTS):
        commit, rules = Commit(), {alias: _rules(store, alias) for alias in aliases}
        changes = [
            f"version {version.name} registered" for version in versions if _add(commit, store, version)
        ]
        changes += [
            change
            for alias, settings in aliases.items()
            for change in _configure(commit, store, alias, settings, actor, now)
        ]
        owned = [add_owners(commit, store, version.name, aliases) for version in versions]
        if not (changes or any(owned)) or commit.apply(store.redis):
            for alias, before in rules.items():
                changes += erase_if_excluded(store, alias, _rules(store, alias), before)
            return changes
    raise Conflict("the aliases kept changing meanwhile; nothing was applied, so try again")


def _rules(store: Store, alias: str) -> list[Rule]:
    return state.rules if (state := store.state(alias)) else []


def erase_if_excluded(store: Store, alias: str, rules: list[Rule], before: list[Rule]) -> list[str]:
    """A captured request does not say who sent it, and `compare` would send it to a candidate."""
    if excludes_more(rules, before):
        with suppress(NotPermitted):  # roles from before capture, under which nothing was captured
            if capture.erase(store.redis, alias):
                return [f"{alias}: its captured requests are erased, as some may be excluded callers'"]
    return []


def _add(commit: Commit, store: Store, version: Version) -> bool:
    registered = store.field(keys.VERSIONS, version.name, Version)
    if registered and registered != version:
        raise Conflict(f"version {version.name} is already registered with other content: give it a new name")
    if not registered:
        commit.expect(keys.VERSIONS, "", version.name)
        commit.write("HSET", keys.VERSIONS, version.name, encode(version))
    return not registered


def _configure(
    commit: Commit, store: Store, alias: str, stated: Mapping[str, Any], actor: Actor, now: float
) -> list[str]:
    stored = store.field(keys.SETTINGS, alias, AliasSettings)
    settings = convert({**to_builtins(stored or AliasSettings()), **stated}, AliasSettings)
    known = store.state(alias)
    if settings == stored and known and not known.awaits_apply:
        return []
    state = store.state_to_change(alias, commit)
    read_at, rules = state.revision, state.rules
    state.policy = convert(settings.policy, GatewayPolicy)
    if "policy" in stated:
        exclusions.set_applied(state, rules_of(settings.policy))
    state.capture, state.applied, state.awaits_apply = settings.capture, True, False
    commit.write("HSET", keys.SETTINGS, alias, encode(settings))
    step = state.transition(Event.CONFIGURED, actor.label, encode(settings).decode(), now)
    step.verified = actor.is_proved
    commit.record(step)
    commit.save(state, read_at=read_at)
    return [f"alias {alias} configured", *lifted(state, rules)]
