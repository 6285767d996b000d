"""Looks up a version that is to take traffic, and whether it may."""

import time

from litecanary.admission import admit
from litecanary.aliases import Admission, AliasState
from litecanary.commands import Command
from litecanary.errors import InputError
from litecanary.fleet import Fleet
from litecanary.overrides import Effect, pin
from litecanary.store.reader import Store
from litecanary.store.releases import dossiers
from litecanary.versions import Arm

TEXT_MODES = ("chat", "completion", "responses")


def resolve(store: Store, state: AliasState, name: str, fleet: Fleet) -> Arm:
    candidate = fleet.arm(store.version(name))
    for model in (state.alias, candidate.version.model):
        for entry in fleet.entries(model):
            if entry and entry.mode == "embedding":
                raise InputError(f"{model} is an embedding model: vectors from two models cannot be mixed")
            if entry and entry.mode not in TEXT_MODES:
                raise InputError(f"{model} is a model for {entry.mode}; only text generation is routed")
    return candidate


def admission_of(store: Store, command: Command, baseline: Arm, candidate: Arm) -> Admission:
    return admit(
        alias=command.alias,
        settings=store.alias_settings(command.alias),
        baseline=baseline,
        candidate=candidate,
        dossiers=dossiers(store, command.alias, candidate.hash),
        emergency=command.emergency or command.action == "pin",
        now=time.time(),
    )


def pin_named(store: Store, state: AliasState, command: Command) -> Effect:
    fleet = store.fleet(last_known=True)
    if not state.revision:
        fleet.entry(state.alias)  # refuses a mistyped alias
    arm = resolve(store, state, command.version, fleet)
    # The baseline's entry may be what broke, so its absence must not stop a pin.
    entry = next(filter(None, fleet.entries(state.baseline.version.model)), None)
    baseline = Arm(state.baseline.version, entry.hash if entry else state.baseline.entry)
    return pin(state, command, baseline, arm, admission_of(store, command, baseline, arm))
