"""What the workers' reports call for: a hold, the end of a release, or putting back what Redis lost."""

from msgspec import to_builtins

from litecanary.lifecycle import handback
from litecanary.models.alias import AliasState
from litecanary.models.fleet import Fleet
from litecanary.models.phase import Phase
from litecanary.models.rollout import Rollout
from litecanary.models.route import Route, descends
from litecanary_controller.reconcile.alias_runtime import CONTROLLER, AliasRuntime

LOST = "Redis lost data (it came back empty, or failed over to a replica that was behind)"


def supervise(runtimes: dict[str, AliasRuntime], fleet: Fleet, now: float) -> None:
    witnessed = [route for worker in fleet.workers for route in worker.ahead]
    for route in sorted(witnessed, key=lambda route: -route.revision):
        if route.alias not in runtimes:
            runtimes[route.alias] = AliasRuntime(AliasState.new(route.alias))
        state = runtimes[route.alias].state
        if not descends(state.revision, state.lineage, route.revision):
            _recover(runtimes[route.alias], route, now)
    for runtime in runtimes.values():
        live = runtime.state.live
        if runtime.canary and live and live.phase is not Phase.HELD and (edited := edited_entry(live, fleet)):
            runtime.canary.hold(now, edited)
            runtime.sync_route(Phase.HELD, now)
        elif released := handback.finish_release(runtime.state, fleet, CONTROLLER, now):
            runtime.record([released])


def edited_entry(rollout: Rollout, fleet: Fleet) -> str | None:
    for arm in (rollout.candidate, rollout.baseline):
        if fleet.has_changed(arm):
            return (
                f"the LiteLLM entry behind {arm.name} was edited or removed, and evidence from two models "
                "is never mixed: restore it and resume, or roll back and start again"
            )
    return None


def _recover(runtime: AliasRuntime, route: Route, now: float) -> None:
    """A worker serves a route that Redis has lost: keep its baseline, and let no candidate go on unseen."""
    state = runtime.state
    state.lineage = sorted({*state.lineage, state.revision, route.revision})
    state.revision, state.recovered_at = max(state.revision, route.revision), now
    state.awaits_apply, state.applied = route.applied, state.applied or route.applied
    if not _has_moved_on(state, route):
        _restore(runtime, route, now)
    dropped = f"; the rollout of {route.candidate.name} is over" if route.candidate and not state.live else ""
    advice = "; run `litecanary apply` again" if route.applied else ""
    reason = f"{LOST}; the gateways serve {state.baseline.name}{dropped}{advice}"
    runtime.record([state.transition("recovered", CONTROLLER, reason, now)])


def _has_moved_on(state: AliasState, route: Route) -> bool:
    """Whether a version has been pinned, promoted or turned down since, which a lost route must not undo."""
    rollout = state.rollout
    if not rollout or rollout.phase.live:
        return False
    if rollout.phase is Phase.ROLLED_BACK:
        return route.rollout == rollout.id
    return rollout.started_at * 1000 > route.revision and route.rollout != rollout.id


def _restore(runtime: AliasRuntime, route: Route, now: float) -> None:
    state, live = runtime.state, runtime.state.live
    if live and runtime.canary and route.candidate and route.rollout == live.id:
        if live.phase is not Phase.HELD:
            runtime.canary.hold(now, f"{LOST}, so its latest step is unknown")
            runtime.sync_route(Phase.HELD, now)
    elif live:
        runtime.end(Phase.PROMOTED if route.baseline == live.candidate else Phase.ROLLED_BACK, LOST, now)
    if not state.live and state.baseline != route.baseline:
        state.rollout = None  # it no longer says what came before this baseline
    state.baseline, state.ownership = route.baseline, "released" if route.released else "managed"
    state.policy = state.policy or to_builtins(route.policy)
