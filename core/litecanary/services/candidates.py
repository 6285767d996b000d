"""Looks up a version that is to take traffic, and whether it may."""

import time

from litecanary.errors import InputError
from litecanary.lifecycle.admission import admit
from litecanary.models.alias import AliasState
from litecanary.models.command import Action, Command
from litecanary.models.fleet import Fleet
from litecanary.models.rollout import Admission
from litecanary.models.version import ResolvedVersion
from litecanary.store.release_records import published_records
from litecanary.store.store import Store

TEXT_MODES = ("chat", "completion", "responses")


def resolve(store: Store, state: AliasState, name: str, fleet: Fleet) -> ResolvedVersion:
    candidate = fleet.arm(store.version(name))
    for model in (state.alias, candidate.version.model):
        for entry in fleet.entries(model):
            if entry and entry.mode == "embedding":
                raise InputError(f"{model} is an embedding model: vectors from two models cannot be mixed")
            if entry and entry.mode not in TEXT_MODES:
                raise InputError(f"{model} is a model for {entry.mode}; only text generation is routed")
    return candidate


def admission_of(
    store: Store, command: Command, baseline: ResolvedVersion, candidate: ResolvedVersion
) -> Admission:
    return admit(
        alias=command.alias,
        settings=store.alias_settings(command.alias),
        baseline=baseline,
        candidate=candidate,
        published_records=published_records(store, command.alias, candidate.hash),
        emergency=command.emergency or command.action is Action.PIN,
        now=time.time(),
    )
