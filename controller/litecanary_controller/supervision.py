"""What the workers' reports call for: a hold, the end of a release, or putting back what Redis lost."""

from litecanary import custody
from litecanary.aliases import AliasState, Rollout
from litecanary.fleet import Fleet
from litecanary.phases import Phase
from litecanary.routes import Route
from litecanary_controller.watch import CONTROLLER, Watch

LOST = "Redis lost data (it came back empty, or failed over to a replica that was behind)"


def supervise(watches: dict[str, Watch], fleet: Fleet, now: float) -> None:
    witnessed = [route for worker in fleet.workers for route in worker.ahead]
    for route in sorted(witnessed, key=lambda route: -route.revision):
        if route.alias not in watches:
            watches[route.alias] = Watch(AliasState.new(route.alias))
        if _is_lost(route, watches[route.alias].state):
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


def _is_lost(route: Route, state: AliasState) -> bool:
    revived = state.live and state.live.id == route.rollout and not route.candidate
    return route.revision > state.revision or bool(revived)


def _recover(watch: Watch, route: Route, now: float) -> None:
    """The gateways' route is the newer truth: keep its baseline, and let no candidate go on unseen."""
    state, live = watch.state, watch.state.live
    state.revision, state.recovered_at = max(state.revision, route.revision), now
    if live and watch.canary and route.candidate and route.rollout == live.id:
        if live.phase is not Phase.HELD:
            watch.canary.hold(now, f"{LOST}, so its latest step is unknown")
            watch.follow(Phase.HELD, now)
    elif live:
        watch.end(Phase.PROMOTED if route.baseline == live.candidate else Phase.ROLLED_BACK, LOST, now)
    if not state.live and state.baseline != route.baseline:
        state.rollout = None  # it no longer says what came before this baseline
    state.baseline, state.custody = route.baseline, "released" if route.released else "managed"
    dropped = f"; the rollout of {route.candidate.name} is over" if route.candidate and not state.live else ""
    reason = f"{LOST}; the gateways keep {route.baseline.name}{dropped}; run `litecanary apply` again"
    watch.record([state.transition("recovered", CONTROLLER, reason, now)])
