"""Looks up a version that is to take traffic, and whether it may."""

import time

from litecanary.errors import InputError
from litecanary.lifecycle.admission import admit
from litecanary.lifecycle.resolution import resolve_name
from litecanary.lifecycle.trades import TRADED
from litecanary.models.alias import AliasSettings, AliasState
from litecanary.models.command import Action, Command
from litecanary.models.fleet import Fleet
from litecanary.models.rollout import Admission
from litecanary.models.version import TEXT_MODES, ResolvedVersion, Version, is_wildcard
from litecanary.store.connection import WrongType
from litecanary.store.release_records import published_records
from litecanary.store.store import Store


def version_named(registered: Version | None, state: AliasState, name: str, fleet: Fleet) -> Version:
    return resolve_name(
        name,
        registered=registered,
        alias=state.alias,
        baseline=state.baseline.version,
        entry_of=fleet.any_entry,
    )


def routable(alias: str, version: Version, fleet: Fleet) -> ResolvedVersion:
    candidate = fleet.arm(version)
    for model in (alias, version.model):
        if is_wildcard(model):
            raise InputError(
                f"{model} is a wildcard, which is not routed: give the model a model_name of its own"
            )
        for entry in fleet.entries(model):
            if entry and entry.mode == "embedding":
                raise InputError(f"{model} is an embedding model: vectors from two models cannot be mixed")
            if entry and entry.mode not in TEXT_MODES:
                raise InputError(f"{model} is a model for {entry.mode}; only text generation is routed")
    return candidate


def admission_of(
    store: Store, command: Command, baseline: ResolvedVersion, candidate: ResolvedVersion
) -> Admission:
    try:
        return _admission(store, command, baseline, candidate)
    except WrongType as error:
        if command.action is not Action.PIN:
            raise
        return Admission("emergency", note=f"its release records could not be checked ({error})")


def _admission(
    store: Store, command: Command, baseline: ResolvedVersion, candidate: ResolvedVersion
) -> Admission:
    hashes = sorted({candidate.hash, candidate.partial_hash})
    settings = store.alias_settings(command.alias)
    return admit(
        alias=command.alias,
        settings=settings,
        baseline=baseline,
        candidate=candidate,
        published_records=[one for each in hashes for one in published_records(store, command.alias, each)],
        emergency=command.emergency or command.action is Action.PIN,
        now=time.time(),
        limits=_limits(settings, command) if command.action is Action.START else {},
    )


def _limits(settings: AliasSettings, command: Command) -> dict[str, float]:
    # Only here: `rollback` must not wait for pydantic.
    from litecanary.config.base import overlay
    from litecanary.config.policy import Policy

    checks = Policy.parse(overlay(settings.policy, command.policy)).checks
    return {name: getattr(checks, name).max_increase for name in TRADED}
