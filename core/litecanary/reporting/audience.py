"""Says who takes no part in an alias's rollouts, and what they are served."""

import shlex
from collections import defaultdict

from litecanary.common.wording import listed
from litecanary.models.alias import AliasState
from litecanary.models.audience import AUDIENCES, Caller, Exclusion, Rule, exclusion_of
from litecanary.models.fleet import Fleet


def audience_notes(state: AliasState, fleet: Fleet) -> list[str]:
    if state.ownership == "released":
        return []
    notes = [note for rule in state.rules for note in _rule_notes(state, rule)]
    notes += _earlier_exclusion_notes(state)
    if not (state.exclusions or (state.live and state.live.first_audience)):
        return notes
    route = state.route()
    if route.first_audience and route.first_audience.is_alone:
        names = listed(map(str, route.first_audience.callers.each()))
        notes.append(f"only {names} can get the candidate so far; evidence is reset when the others join")
    for held in {one.baseline.name: one.baseline for one in state.exclusions}.values():
        model = held.version.model
        if not all(fleet.entries(model)):
            notes.append(
                f"warning: the LiteLLM config has no {model}, so {state.alias}'s own entry answers the "
                f"callers that should stay on {held.name}: restore {model}"
            )
        elif held != state.baseline and fleet.has_changed(held):
            notes.append(f"warning: the LiteLLM entry {model}, which excluded callers stay on, was edited")
    if route.has_audience and (too_old := fleet.lacking([AUDIENCES])):
        notes.append(
            f"{len(too_old)} of {len(fleet.workers)} workers are too old to tell callers apart, so they "
            f"serve {route.published().baseline.name} to everyone. "
            f"Upgrade litecanary on {listed(worker.id for worker in too_old)}"
        )
    return notes


def lifted(state: AliasState, before: list[Rule]) -> list[str]:
    """A line on those whom the rules `before` named and today's do not, if there are any."""
    gone = _excluded(before) - _excluded(state.rules)
    now = f"Unless another rule excludes them, they now get {state.serving.name}"
    return [f"{state.alias}: lifted the exclusion of {listed(gone)}. {now}"] if gone else []


def _excluded(rules: list[Rule]) -> set[str]:
    named = {str(one) for rule in rules if not rule.only for one in rule.callers.each()}
    return named | {f"all but {listed(map(str, rule.callers.each()))}" for rule in rules if rule.only}


def _how_to_lift(alias: str, rule: Rule) -> str:
    if rule.rollout:
        return f"`litecanary include {shlex.quote(alias)}`"
    return "`litecanary apply` of a policy without it"


def _rule_notes(state: AliasState, rule: Rule) -> list[str]:
    until = f"until the exclusion is lifted by {_how_to_lift(state.alias, rule)}"
    if rule.only:
        names = listed(map(str, rule.callers.each()))
        return [f"excluded: all but {names}. They stay on {_version(Caller(), state.exclusions)} {until}"]
    by_version = defaultdict(list)
    for one in rule.callers.each():
        by_version[_version(Caller(one), state.exclusions)].append(str(one))
    return [f"excluded: {listed(names)}. They stay on {name} {until}" for name, names in by_version.items()]


def _earlier_exclusion_notes(state: AliasState) -> list[str]:
    """Only a gateway can tell that a key which is named today is of a team that was named before."""
    named = [Caller() if rule.only else Caller(one) for rule in state.rules for one in rule.callers.each()]
    shown = {_version(caller, state.exclusions) for caller in named}
    earlier = {one.baseline.name: one for one in state.exclusions if one.baseline.name not in shown}
    return [
        f"those of them that were already excluded as {listed(_excluded(one.rules))} stay on {name} instead"
        for name, one in earlier.items()
    ]


def _version(caller: Caller, exclusions: list[Exclusion]) -> str:
    return (exclusion_of(caller, exclusions) or exclusions[-1]).baseline.name
