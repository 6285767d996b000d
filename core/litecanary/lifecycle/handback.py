"""Handing an alias back to the LiteLLM config."""

from litecanary.errors import Conflict
from litecanary.lifecycle import exclusions
from litecanary.lifecycle.actions import Effect, effect_of
from litecanary.lifecycle.model_list import awaited_hash, config_change
from litecanary.models.alias import AliasState
from litecanary.models.command import Command
from litecanary.models.fleet import Fleet
from litecanary.models.history import Event, Transition
from litecanary.models.version import Version


def release(state: AliasState, command: Command, fleet: Fleet) -> Effect:
    alias, version = state.alias, state.baseline.version
    if state.ownership == "released":
        return Effect(f"{alias} is already released; nothing changed")
    if state.live:
        raise Conflict(f"{alias} has a live rollout: promote it or roll it back first")
    if exclusions.holds_back(state):
        raise Conflict(
            f"{alias} serves {version.name}, but excluded callers stay on "
            f"{state.exclusions[0].baseline.name}, and a LiteLLM config cannot tell them apart: "
            f"first lift the exclusions that `litecanary status {alias}` lists"
        )
    if version.prompt:
        bare = (
            f"pin {alias}"
            if version.model == alias
            else f"pin a registered version of {version.model} with no prompt"
        )
        raise Conflict(
            f"{version.name} has a system prompt, which a LiteLLM config cannot hold: "
            f"move the prompt into the application, {bare}, then release"
        )
    entry = fleet.entry(version.model)
    change = config_change(alias, fleet.any_entry(alias), version, entry)
    if state.rollout:
        state.rollout.window = None  # the previous version is about to leave the config
    state.ownership, state.awaited_entry = "releasing", awaited_hash(version, entry)
    if released := finish_release(state, fleet, command.by, command.at):
        return Effect(f"{alias}: released; the LiteLLM config already serves {version.name}", (released,))
    message = f"{alias} serves {version.name}, and is released once every worker has this change. {change}"
    return effect_of(state, Event.RELEASING, command)._replace(message=message)


def finish_release(state: AliasState, fleet: Fleet, by: str, now: float) -> Transition | None:
    if state.ownership != "releasing" or not fleet.catalogs:
        return None
    # A controller of release 0.1.0 awaits the partial hash.
    entries = fleet.entries(state.alias)
    if not all(entry and state.awaited_entry in (entry.full_hash, entry.hash) for entry in entries):
        return None
    entry = fleet.any_entry(state.alias)
    assert entry
    own = entry.resolve(Version.plain(state.alias))
    reason = f"every worker's config serves what {state.baseline.name} was"
    state.ownership, state.baseline = "released", own
    exclusions.on_release(state, own)
    return state.transition(Event.RELEASED, by, reason, now)
