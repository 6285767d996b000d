"""Acts on the workers' reports: holds a rollout, ends a hand-back, or restores what Redis lost."""

from collections.abc import Container

from litecanary.lifecycle import exclusions, handback, missing_baseline, recovery
from litecanary.models.alias import AliasState
from litecanary.models.fleet import Fleet
from litecanary.models.history import Event
from litecanary.models.phase import Phase
from litecanary.models.rollout import Rollout
from litecanary.models.route import Route
from litecanary_controller.reconcile.alias_runtime import CONTROLLER, AliasRuntime

LOST = "Redis lost data (it came back empty, or failed over to a replica that was behind)"


def supervise(
    runtimes: dict[str, AliasRuntime],
    fleet: Fleet,
    now: float,
    skipped: Container[str],
    only: str | None = None,
) -> None:
    """What Redis has lost is put back for every alias, even where `only` one is to be checked."""
    reported = [route for worker in fleet.workers for route in worker.ahead if route.alias not in skipped]
    # For one revision, prefer the route that has the audience: an older worker reports it without.
    for route in sorted(reported, key=lambda route: (-route.revision, not route.has_audience)):
        if route.alias not in runtimes:
            runtimes[route.alias] = AliasRuntime(AliasState.new(route.alias))
        state = runtimes[route.alias].state
        if not recovery.descends(state.revision, state.lineage, route.revision):
            recover(runtimes[route.alias], route, LOST, now)
    for runtime in filter(None, [runtimes.get(only)]) if only else runtimes.values():
        live = runtime.state.live
        if live and (edited := edited_entry(live, fleet)):
            runtime.hold(edited, now)
        elif released := handback.finish_release(runtime.state, fleet, CONTROLLER, now):
            runtime.record([released])
        if change := missing_baseline.track(runtime.state, fleet, CONTROLLER, now):
            runtime.record([change])


def edited_entry(rollout: Rollout, fleet: Fleet) -> str | None:
    for arm in (rollout.candidate, rollout.baseline):
        if fleet.has_changed(arm):
            return (
                f"the LiteLLM entry behind {arm.name} was edited or removed, and evidence from two models "
                "is never mixed: restore it and resume, or roll back and start again"
            )
    return None


def recover(runtime: AliasRuntime, route: Route, cause: str, now: float) -> None:
    """Gateways serve a route that the state does not know of: keep its baseline."""
    state, route = runtime.state, route.by_audience or route
    recovery.acknowledge(state, route, now)
    if not recovery.has_moved_on(state, route):
        phase = recovery.phase_after_loss(state, route)
        if phase is Phase.HELD:
            runtime.hold(f"{cause}, so its latest step is unknown", now)
        elif phase:
            runtime.end(phase, cause, now)
        recovery.restore_baseline(state, route)
    exclusions.restore(state, route)
    reason = f"{cause}; {recovery.describe(state, route)}"
    runtime.record([state.transition(Event.RECOVERED, CONTROLLER, reason, now)])
