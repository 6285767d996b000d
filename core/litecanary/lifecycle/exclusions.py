"""Keeps each excluded caller on the version that it had when it was excluded.

Earlier rules are kept, so that changing them moves only the callers that are no longer excluded.
"""

from litecanary.models.alias import AliasState
from litecanary.models.audience import Exclusion, Rule
from litecanary.models.phase import Phase
from litecanary.models.rollout import Rollout
from litecanary.models.route import Route
from litecanary.models.version import ResolvedVersion


def set_rules(state: AliasState, rules: list[Rule]) -> None:
    if set(rules) == set(state.rules):
        return
    if not (rules and holds_back(state)):
        state.exclusions = []
    if rules:
        rollout = state.rollout
        is_promoted = bool(rollout and rollout.phase is Phase.PROMOTED)
        exclusion = Exclusion(
            rules=rules,
            baseline=state.baseline,
            previous=state.earlier_baselines(),
            promotion=rollout.id if rollout and is_promoted else "",
            withheld=[rollout.candidate.version.model] if rollout and not is_promoted else [],
        )
        state.exclusions = [*state.exclusions, exclusion]


def set_applied(state: AliasState, rules: list[Rule]) -> None:
    set_rules(state, rules + [rule for rule in state.rules if rule.rollout])


def add(state: AliasState, rules: list[Rule]) -> None:
    """A command can only exclude more callers."""
    known = {(rule.callers, rule.only) for rule in state.rules}
    set_rules(state, state.rules + [rule for rule in rules if (rule.callers, rule.only) not in known])


def holds_back(state: AliasState) -> bool:
    """Whether some caller may be on another version than the baseline."""
    return any(one.baseline.version != state.baseline.version for one in state.exclusions)


def on_begin(state: AliasState, rollout: Rollout) -> None:
    for one in state.exclusions:
        if one.baseline.version == rollout.baseline.version:
            one.baseline = rollout.baseline
        one.withheld = sorted({*one.withheld, rollout.candidate.version.model})


def on_rollback(state: AliasState, rollout: Rollout) -> None:
    """Nobody stays on a promotion that is undone, and the rollout's own `only` ends with it."""
    for one in state.exclusions:
        if one.promotion == rollout.id:
            one.baseline, one.previous, one.promotion = rollout.baseline, state.previous, ""
            one.withheld = sorted({*one.withheld, rollout.candidate.version.model})
    set_rules(state, [rule for rule in state.rules if not (rule.only and rule.rollout == rollout.id)])


def on_release(state: AliasState, own: ResolvedVersion) -> None:
    """After a hand-back, the alias's own entry is the version that excluded callers were on."""
    for one in state.exclusions:
        one.baseline, one.previous, one.promotion = own, [], ""


def restore(state: AliasState, route: Route) -> None:
    """After Redis lost data. Whoever the state or the gateways' route excludes stays excluded."""
    if route.exclusions:
        own, state.exclusions = state.rules, route.exclusions
        add(state, own)
