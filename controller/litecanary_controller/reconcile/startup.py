"""What a new leader reads from Redis. An alias that cannot be read holds up no other."""

from dataclasses import dataclass, field

import structlog
from msgspec.structs import replace

from litecanary.errors import Conflict
from litecanary.models.alias import AliasState
from litecanary.models.command import Action, Command
from litecanary.models.history import Event, Transition
from litecanary.models.route import Route
from litecanary.models.timeline import Timeline
from litecanary.reporting.redis_faults import unreadable_state
from litecanary.store import Store
from litecanary.store.commit import Commit
from litecanary.store.leadership import Leadership
from litecanary.store.rollouts import carry_over
from litecanary_controller.reconcile.alias_runtime import CONTROLLER, AliasRuntime
from litecanary_controller.reconcile.fleet_checks import recover

log = structlog.get_logger()


@dataclass
class UnreadableAlias:
    """Its state is left as it is, since a later release may have written it, until a person replaces it."""

    cause: str
    revision: int
    route: Route | None

    def rebuild(self, command: Command, now: float) -> AliasRuntime:
        """A new state, on the baseline that the gateways serve."""
        if command.action not in (Action.ROLLBACK, Action.PIN):
            raise Conflict(unreadable_state(command.alias, self.cause))
        runtime = AliasRuntime(AliasState.new(command.alias), saved_revision=self.revision)
        if self.route:
            recover(runtime, self.route, f"its unreadable state was replaced for {command.by}", now)
        else:  # the workers report the route that they hold, and it is put back like any that Redis lost
            reason = "its unreadable state was replaced; the gateways keep their baseline"
            runtime.record([runtime.state.transition(Event.RECOVERED, command.by, reason, now)])
        return runtime


@dataclass
class Aliases:
    runtimes: dict[str, AliasRuntime] = field(default_factory=dict)
    unreadable: dict[str, UnreadableAlias] = field(default_factory=dict)


def load_aliases(store: Store, leadership: Leadership, commit: Commit, now: float) -> Aliases:
    """Adds to `commit` whatever brings the routes in line with the states."""
    revisions = leadership.revisions()  # first, so that a change made meanwhile fails our commit
    (states, faults), routes = store.read_states(), leadership.routes()
    checkpoints, timelines = leadership.checkpoints(), leadership.timelines()
    found = Aliases()
    for state in states:
        leadership.keep_lease()
        alias, route = state.alias, state.route().published()
        runtime = AliasRuntime.load(state, checkpoints.get(alias), timelines.get(alias, Timeline()), now)
        runtime.saved_revision = revisions.get(alias, 0)
        runtime.changed |= runtime.urgent
        found.runtimes[alias] = runtime
        if state.rollout_ids is None:
            carry_over(store, state, commit)
            runtime.changed = True
        if route != routes.get(alias):
            commit.publish(route, read_at=runtime.saved_revision)
    for alias in sorted((revisions.keys() | faults.keys()) - found.runtimes.keys()):
        one = UnreadableAlias(faults.get(alias, "it is missing"), revisions.get(alias, 0), routes.get(alias))
        found.unreadable[alias] = one
        _hold_on_baseline(alias, one, commit, now)
    return found


def _hold_on_baseline(alias: str, unreadable: UnreadableAlias, commit: Commit, now: float) -> None:
    route, reason = unreadable.route, unreadable_state(alias, unreadable.cause)
    log.error("cannot read an alias's state", alias=alias, cause=reason)
    if route and (held := _without_traffic(route)) != route:
        # The revision stays, so that the state still fits its route once it can be read.
        commit.publish(held, read_at=unreadable.revision)
        commit.record(
            Transition(
                alias=alias, at=now, event=Event.HELD, by=CONTROLLER, reason=reason, baseline=route.baseline
            )
        )


def _without_traffic(route: Route) -> Route:
    whole = route.by_audience and replace(_without_traffic(route.by_audience), first_audience=None)
    return replace(route, weight=0.0, shadow=False, if_capable=None, by_audience=whole)
