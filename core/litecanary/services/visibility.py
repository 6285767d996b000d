"""Which versions and models a token that is limited to some aliases may name.

Versions have one namespace, and starting another team's version would show its prompt.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from litecanary.errors import Forbidden, NotFound
from litecanary.models.actor import Actor
from litecanary.models.alias import AliasState
from litecanary.store.store import Store
from litecanary.store.version_owners import applied_with


def require_visible(store: Store, actor: Actor, *names: str) -> None:
    """A name that belongs to other aliases is refused in the same words as one that does not exist."""
    if actor.aliases is None:
        return
    fleet = store.fleet(last_known=True)
    for name in names:
        # Most names are plain models, which are known without reading every alias.
        is_model = any(fleet.entries(name)) and not (store.version(name) or store.is_alias(name))
        if not (actor.sees(name) or is_model or _is_shared_with(store, actor, name)):
            raise NotFound(
                f"the gateway has no model or version named {name[:200]!r} that this token may use"
            )


def require_own_names(store: Store, actor: Actor, versions: Iterable[str]) -> None:
    """A version hides a model_name of the same name from every alias, so a team may not choose freely."""
    if actor.aliases is None:
        return
    (_, aliases), fleet = _every_alias(store, actor.aliases), store.fleet()
    for name in versions:
        is_model = any(fleet.entries(name)) and not store.version(name)
        if is_model or not any(map(actor.sees, _named_after(name, aliases))):
            raise Forbidden(
                f"{actor.name}'s token cannot register {name!r}: name a version after its alias, as in "
                f"{actor.aliases[0]}-v2, and unlike any model_name; nothing was applied"
            )


def judge_in(policy: Mapping[str, Any]) -> list[str]:
    """The judge's model, if this policy names one. The policy may not have been validated yet."""
    model = judge.get("model") if isinstance(judge := policy.get("judge"), dict) else None
    return [model] if isinstance(model, str) else []


def _every_alias(store: Store, own: list[str]) -> tuple[list[AliasState], set[str]]:
    """The states and the names of all aliases, also those that the token may not see."""
    states, unreadable = store.unlimited().read_states()
    return states, {*(state.alias for state in states), *unreadable, *own}


def _is_shared_with(store: Store, actor: Actor, name: str) -> bool:
    """Whether one of the actor's aliases uses the name, or it is a version that no other team owns."""
    states, aliases = _every_alias(store, actor.aliases or [])
    users = {state.alias for state in states if name in _names_in(state)}
    if any(map(actor.sees, users)):
        return True
    if not store.version(name):
        return False
    owners = _named_after(name, aliases) or applied_with(store, name) or users
    return not owners or any(map(actor.sees, owners))


def _named_after(version: str, aliases: Collection[str]) -> set[str]:
    """The longest fits best: support-eu-v2 is support-eu's, not support's."""
    fitting = [alias for alias in aliases if f"{version}-".startswith(f"{alias}-")]
    return {max(fitting, key=len)} if fitting else set()


def _names_in(state: AliasState) -> set[str]:
    latest = [state.rollout.baseline, state.rollout.candidate] if state.rollout else []
    arms = [state.baseline, *state.previous, *latest]
    return {*state.served, *(name for arm in arms for name in (arm.name, arm.version.model))}
