"""Rollback, pause and pin. The controller runs these, and so does a client when no controller answers.

None of them is refused because the workers' configs differ: it is enough that some worker can follow.
"""

import shlex
from contextlib import suppress
from itertools import islice

from litecanary.common.wording import listed
from litecanary.errors import Conflict, InputError
from litecanary.lifecycle import actions
from litecanary.lifecycle.access import access_changes, access_notes, require_acceptance, with_access_notes
from litecanary.lifecycle.actions import Effect
from litecanary.lifecycle.differences import describe_change, entry_models
from litecanary.lifecycle.resolution import is_named
from litecanary.models.alias import AliasState
from litecanary.models.command import Action, Command
from litecanary.models.fleet import Fleet
from litecanary.models.history import Event
from litecanary.models.phase import Phase
from litecanary.models.version import ResolvedVersion, Version
from litecanary.services.candidates import admission_of, routable, version_named
from litecanary.store.connection import WrongType
from litecanary.store.store import Store

SEARCHED_TRANSITIONS = 1000


def override(store: Store, state: AliasState, command: Command) -> Effect:
    """Changes `state` in place. The caller saves it."""
    if command.action is Action.PAUSE:
        return actions.pause(state, command)
    if command.action is Action.ROLLBACK and state.live:  # stopping a canary waits for no further read
        return actions.rollback(state, command, Fleet())
    fleet = store.fleet(last_known=True)
    effect = (_pin if command.action is Action.PIN else _rollback)(store, state, command, fleet)
    notes = _worker_warnings(state, fleet) if effect.transitions else []
    return effect._replace(message="\n".join([effect.message, *notes]))


def _rollback(store: Store, state: AliasState, command: Command, fleet: Fleet) -> Effect:
    actions.require_known(state)
    if state.rollout is None:
        lack = f"no rollout of {state.alias} is on record, so there is nothing to roll back"
        raise Conflict(f"{lack}. {_how_to_go_back(store, state, fleet)}")
    effect = actions.rollback(state, command, fleet)
    return (
        effect if effect.transitions else Effect(f"{effect.message}. {_how_to_go_back(store, state, fleet)}")
    )


def _how_to_go_back(store: Store, state: AliasState, fleet: Fleet) -> str:
    serving = f"{state.alias} serves {state.serving.name}"
    if not state.differs_from_config:
        return f"{serving}, as the LiteLLM config has it"
    before = _replaced(store, state)
    name = before.name if before and fleet.any_entry(before.version.model) else state.alias
    pin = shlex.join(["litecanary", "pin", state.alias, name, "--reason", f"{state.baseline.name} is bad"])
    return f"{serving}. To go back further, to {name}: `{pin}`"


def _replaced(store: Store, state: AliasState) -> ResolvedVersion | None:
    """The version that the baseline replaced."""
    if not state.differs_from_config:
        return None
    if state.rollout and state.rollout.phase is Phase.PROMOTED:
        return state.rollout.baseline
    with suppress(InputError):  # a damaged history must not stop an emergency
        for step in islice(store.history(state.alias), SEARCHED_TRANSITIONS):
            rollout = step.rollout
            if (
                rollout
                and rollout.phase is Phase.PROMOTED
                and rollout.candidate.version == state.baseline.version
            ):
                return rollout.baseline
    return None


def _pin(store: Store, state: AliasState, command: Command, fleet: Fleet) -> Effect:
    name, registered = command.version, None
    with suppress(WrongType):  # the registered versions are lost, and a model_name will still do
        registered = store.version(name)
    # Going back, or on to the live candidate, gives that very version, whatever the baseline has added since.
    known = [state.baseline, state.live.candidate if state.live else None, _replaced(store, state)]
    earlier = next((arm for arm in known if arm and is_named(arm.version, name, registered)), None)
    wanted = earlier or ResolvedVersion(registered or Version.plain(name))
    group = max(fleet.by_config(), key=lambda group: _match_rank(group, state, wanted), default=fleet)
    if not state.revision:
        group.entry(state.alias)  # refuses a mistyped alias
    version = earlier.version if earlier else version_named(registered, state, name, group)
    arm = routable(state.alias, version, group)
    # The baseline's entry may be what broke, so its absence must not stop a pin.
    entry = group.any_entry(state.baseline.version.model)
    baseline = entry.resolve(state.baseline.version) if entry else state.baseline
    new_entry = group.entry(arm.version.model)
    changes = describe_change(baseline.version, entry, arm.version, new_entry)
    access = access_changes(entry or group.any_entry(state.alias), new_entry)
    served = [one.version.model for one in (*known, *state.earlier_baselines()) if one]
    if arm.version.model not in (state.alias, *served):  # going back is never refused
        require_acceptance(command, access, state.serving.name)
    changes += access_notes(access)
    command = with_access_notes(command, access)
    effect = actions.pin(state, command, baseline, arm, admission_of(store, command, baseline, arm))
    if state.rollout and effect.transitions and effect.transitions[-1].event == Event.PINNED:
        models = entry_models(entry, group.entry(arm.version.model))
        for rollout in filter(None, (state.rollout, effect.transitions[-1].rollout)):
            rollout.differences, rollout.entry_models = changes, models
    return (
        effect
        if arm.version == baseline.version
        else effect._replace(message="\n".join([effect.message, *changes]))
    )


def _match_rank(group: Fleet, state: AliasState, wanted: ResolvedVersion) -> tuple[bool, ...]:
    """How likely these workers are the ones that the person means. Between equals, the larger group wins."""
    entry = group.any_entry(wanted.version.model)
    return (
        entry is not None,
        group.any_entry(state.alias) is not None,
        not group.has_changed(wanted),
        not group.has_changed(state.baseline),
        bool(entry and entry.full_hash),
    )


def _worker_warnings(state: AliasState, fleet: Fleet) -> list[str]:
    """Warnings about workers that have this alias, but not the entry of its new baseline."""
    model, notes = state.baseline.version.model, []
    for group in fleet.by_config():
        if group.any_entry(state.alias) and group.has_changed(state.baseline):
            served = (
                f"another entry for {model}"
                if group.any_entry(model)
                else f"no {model}, and serve {state.alias}'s own entry"
            )
            notes.append(f"warning: these workers have {served}: {listed(one.id for one in group.workers)}")
    return notes
