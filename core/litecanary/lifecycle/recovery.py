"""Restoring the state that Redis has lost, from a route that the gateways still serve."""

from litecanary.lifecycle import exclusions
from litecanary.models.alias import AliasState
from litecanary.models.phase import Phase
from litecanary.models.policy import GatewayPolicy
from litecanary.models.route import Route


def descends(revision: int, lineage: list[int], ancestor: int) -> bool:
    """Whether `revision` was derived from `ancestor`. If not, Redis has lost `ancestor`."""
    is_older_than_lineage = all(ancestor < known for known in lineage)  # a complete one starts with 0
    return revision == ancestor or (revision > ancestor and (ancestor in lineage or is_older_than_lineage))


def acknowledge(state: AliasState, route: Route, now: float) -> None:
    """Makes the state's next revision descend from the route, so that the gateways will take it."""
    state.lineage = sorted({*state.lineage, state.revision, route.revision})
    state.revision, state.recovered_at = max(state.revision, route.revision), now
    state.awaits_apply, state.applied = route.applied, state.applied or route.applied


def has_moved_on(state: AliasState, route: Route) -> bool:
    """Whether a version has been pinned, promoted or turned down since, which a lost route must not undo."""
    rollout = state.rollout
    if not rollout or rollout.phase.live:
        return False
    if rollout.phase is Phase.ROLLED_BACK:
        return route.rollout == rollout.id
    return rollout.started_at * 1000 > route.revision and route.rollout != rollout.id


def phase_after_loss(state: AliasState, route: Route) -> Phase | None:
    """The phase that the route implies for a live rollout. It is never RUNNING, as steps may be lost."""
    live = state.live
    if live is None:
        return None
    if route.candidate and route.rollout == live.id:
        return Phase.HELD
    return Phase.PROMOTED if route.baseline == live.candidate else Phase.ROLLED_BACK


def restore_baseline(state: AliasState, route: Route) -> None:
    if not state.live and state.baseline != route.baseline:
        # The rollout no longer says what came before this baseline.
        state.rollout, state.previous = None, route.previous
    state.baseline, state.ownership = route.baseline, "released" if route.released else "managed"
    if state.policy == GatewayPolicy():
        state.policy = route.policy


def rebuild(state: AliasState, route: Route, now: float) -> None:
    """Gives a new state what a route says of its alias, without the route's rollout."""
    route = route.by_audience or route
    acknowledge(state, route, now)
    restore_baseline(state, route)
    exclusions.restore(state, route)


def describe(state: AliasState, route: Route) -> str:
    dropped = f"; the rollout of {route.candidate.name} is over" if route.candidate and not state.live else ""
    advice = "; run `litecanary apply` again" if route.applied else ""
    return f"the gateways serve {state.baseline.name}{dropped}{advice}"
