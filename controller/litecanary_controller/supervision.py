"""What the workers' reports call for: a hold, the end of a release, or putting back what Redis lost."""

from litecanary import custody
from litecanary.aliases import AliasState, Rollout
from litecanary.fleet import Fleet
from litecanary.phases import Phase
from litecanary.routes import Route, descends
from litecanary_controller.watch import CONTROLLER, Watch

LOST = "Redis lost data (it came back empty, or failed over to a replica that was behind)"


def supervise(watches: dict[str, Watch], fleet: Fleet, now: float) -> None:
    witnessed = [route for worker in fleet.workers for route in worker.ahead]
    for route in sorted(witnessed, key=lambda route: -route.revision):
        if route.alias not in watches:
            watches[route.alias] = Watch(AliasState.new(route.alias))
        state = watches[route.alias].state
        if not descends(state.revision, state.lineage, route.revision):
            _recover(watches[route.alias], route, now)
    for watch in watches.values():
        live = watch.state.live
        if watch.canary and live and live.phase is not Phase.HELD and (edited := edited_entry(live, fleet)):
            watch.canary.hold(now, edited)
            watch.follow(Phase.HELD, now)
        elif released := custody.finish_release(watch.state, fleet, CONTROLLER, now):
            watch.record([released])


def edited_entry(rollout: Rollout, fleet: Fleet) -> str | None:
    for arm in (rollout.candidate, rollout.baseline):
        if fleet.has_changed(arm):
            return (
                f"the LiteLLM entry behind {arm.name} was edited or removed, and evidence from two models "
                "is never mixed: restore it and resume, or roll back and start again"
            )
    return None


def _recover(watch: Watch, route: Route, now: float) -> None:
    """A worker serves a route that Redis has lost: keep its baseline, and let no candidate go on unseen."""
    state = watch.state
    state.lineage = sorted({*state.lineage, state.revision, route.revision})
    state.revision, state.recovered_at = max(state.revision, route.revision), now
    state.awaits_apply, state.applied = route.applied, state.applied or route.applied
    if not _has_moved_on(state, route):
        _restore(watch, route, now)
    dropped = f"; the rollout of {route.candidate.name} is over" if route.candidate and not state.live else ""
    advice = "; run `litecanary apply` again" if route.applied else ""
    reason = f"{LOST}; the gateways serve {state.baseline.name}{dropped}{advice}"
    watch.record([state.transition("recovered", CONTROLLER, reason, now)])


def _has_moved_on(state: AliasState, route: Route) -> bool:
    """Whether a version has been pinned, promoted or turned down since, which a lost route must not undo."""
    rollout = state.rollout
    if not rollout or rollout.phase.live:
        return False
    if rollout.phase is Phase.ROLLED_BACK:
        return route.rollout == rollout.id
    return rollout.started_at * 1000 > route.revision and route.rollout != rollout.id


def _restore(watch: Watch, route: Route, now: float) -> None:
    state, live = watch.state, watch.state.live
    if live and watch.canary and route.candidate and route.rollout == live.id:
        if live.phase is not Phase.HELD:
            watch.canary.hold(now, f"{LOST}, so its latest step is unknown")
            watch.follow(Phase.HELD, now)
    elif live:
        watch.end(Phase.PROMOTED if route.baseline == live.candidate else Phase.ROLLED_BACK, LOST, now)
    if not state.live and state.baseline != route.baseline:
        state.rollout = None  # it no longer says what came before this baseline
    state.baseline, state.custody = route.baseline, "released" if route.released else "managed"
    state.policy = state.policy or route.policy
