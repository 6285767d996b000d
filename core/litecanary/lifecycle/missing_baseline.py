"""A worker whose config has lost the promoted model serves the alias's own entry in its place."""

import shlex

from litecanary.models.alias import AliasState, MissingModel
from litecanary.models.fleet import Fleet
from litecanary.models.history import Event, Transition
from litecanary.models.version import Catalog


def track(state: AliasState, fleet: Fleet, by: str, now: float) -> Transition | None:
    """Updates `state.missing_model`, and returns the transition if what is served has changed."""
    catalogs, model = _with_alias(state, fleet), state.baseline.version.model
    if not catalogs:
        return None
    before, lacking = state.missing_baseline, sum(_lacks_baseline(state, catalog) for catalog in catalogs)
    state.missing_model = MissingModel(model, everywhere=lacking == len(catalogs)) if lacking else None
    if state.missing_model == before:
        return None
    if state.missing_model:
        return state.transition(Event.BASELINE_MISSING, by, describe(state, fleet) or "", now)
    return state.transition(
        Event.BASELINE_RESTORED, by, f"every worker serves {state.baseline.name} again", now
    )


def describe(state: AliasState, fleet: Fleet) -> str | None:
    """What is served in the baseline's place, and how to put that right."""
    catalogs, alias, model = _with_alias(state, fleet), state.alias, state.baseline.version.model
    lacking = [catalog for catalog in catalogs if _lacks_baseline(state, catalog)]
    if not lacking:
        return None
    where = "the LiteLLM config has" if len(lacking) == len(catalogs) else "some workers' configs have"
    renamed = (name for name, entry in lacking[0].models.items() if entry.is_behind(state.baseline))
    pin = shlex.join(["litecanary", "pin", alias, next(renamed, alias), "--reason", f"{model} is gone"])
    return (
        f"{where} no {model}, so {alias}'s own entry answers there in place of {state.baseline.name}: "
        f"restore {model}, or run `{pin}`"
    )


def _with_alias(state: AliasState, fleet: Fleet) -> list[Catalog]:
    return [catalog for catalog in fleet.catalogs if state.alias in catalog.models]


def _lacks_baseline(state: AliasState, catalog: Catalog) -> bool:
    own = catalog.models[state.alias]
    is_handed_back = state.ownership == "releasing" and state.awaited_entry in (own.full_hash, own.hash)
    return state.baseline.version.model not in catalog.models and not is_handed_back
