"""Handing an alias back to the LiteLLM config."""

import msgspec

from litecanary.errors import Conflict
from litecanary.lifecycle.actions import Effect, effect_of
from litecanary.models.alias import AliasState
from litecanary.models.command import Command
from litecanary.models.fleet import Fleet
from litecanary.models.history import Event, Transition
from litecanary.models.version import ModelEntry, ResolvedVersion, Version


def release(state: AliasState, command: Command, fleet: Fleet) -> Effect:
    alias, version = state.alias, state.baseline.version
    if state.ownership == "released":
        return Effect(f"{alias} is already released; nothing changed")
    if state.live:
        raise Conflict(f"{alias} has a live rollout: promote it or roll it back first")
    if version.prompt:
        raise Conflict(
            f"{version.name} has a system prompt, which a LiteLLM config cannot hold: "
            f"move the prompt into the application, pin {version.model}, then release"
        )
    wanted = _with_params(fleet.entry(version.model), version)
    state.ownership, state.awaited_entry = "releasing", wanted.hash
    if released := finish_release(state, fleet, command.by, command.at):
        return Effect(f"{alias}: released; the LiteLLM config already serves {version.name}", (released,))
    entries = "".join(
        f"\n  - model_name: {_yaml(alias)}\n    litellm_params:"
        + "".join(f"\n      {key}: {_yaml(value)}" for key, value in deployment.items())
        for deployment in wanted.deployments
    )
    message = (
        f"{alias}: in model_list, replace its entries with these, adding the credentials and prices of "
        f"{version.model}. litecanary lets go once every worker has them.{entries}"
    )
    return effect_of(state, Event.RELEASING, command)._replace(message=message)


def finish_release(state: AliasState, fleet: Fleet, by: str, now: float) -> Transition | None:
    if state.ownership != "releasing" or not fleet.catalogs:
        return None
    own = ResolvedVersion(Version.plain(state.alias), state.awaited_entry)
    if fleet.has_changed(own):
        return None
    reason = f"every worker's config serves what {state.baseline.name} was"
    state.ownership, state.baseline = "released", own
    return state.transition(Event.RELEASED, by, reason, now)


def _with_params(entry: ModelEntry, version: Version) -> ModelEntry:
    merged = [{**deployment, **version.params} for deployment in entry.deployments]
    return ModelEntry(deployments=[{k: v for k, v in each.items() if v is not None} for each in merged])


def _yaml(value: object) -> str:
    return msgspec.json.encode(value).decode()  # JSON is YAML
