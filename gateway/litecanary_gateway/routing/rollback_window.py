"""After a promotion: the previous version rescues failed calls, and serves the holdback."""

from collections.abc import Callable, Container

from msgspec.structs import replace

from litecanary.models.left_out import LeftOut
from litecanary.models.rollback_window import PROBE, RESCUE
from litecanary.models.route import Route
from litecanary_gateway.protocols.request import Request
from litecanary_gateway.routing.assignment import Assignment, chance
from litecanary_gateway.routing.catalog import Models
from litecanary_gateway.routing.conversations import Conversation


def assign_with_fallback(
    assign: Callable[[Route], Assignment],
    request: Request,
    route: Route,
    models: Models,
    conversation: Conversation,
    barred: Container[str],
    now: float,
) -> tuple[Route, Assignment]:
    """Returns the route that the request is served under: as evidence, it sees its rollout as still live."""
    fallback = route.fallback
    if not (fallback and fallback.use in (RESCUE, PROBE) and now < fallback.ends_at):
        return route, assign(route)
    promoted, previous = route.baseline.version, fallback.previous.version
    if previous.name in barred or not models.is_intact(fallback.previous):
        return route, assign(route)
    if fallback.use == RESCUE:
        trial = replace(
            route,
            baseline=fallback.previous,
            candidate=route.baseline,
            weight=1 - fallback.holdback,
            previous=route.previous[1:],
        )
        drawn = assign(trial)
        if drawn.is_evidence and not drawn.is_candidate:
            drawn.failover = promoted
        if drawn.is_evidence or drawn.is_candidate:
            return trial, drawn
    assignment = assign(route)
    if assignment.version == promoted and fallback.use == PROBE:
        if conversation.is_bound or not request.is_repeatable:
            cause = LeftOut.OPEN_CONVERSATION if conversation.is_bound else LeftOut.PROVIDER_STATE
            assignment.left_out = assignment.left_out or cause
        elif chance.random() < 0.5:
            return route, Assignment(previous, failover=promoted)
    if assignment.version == promoted:
        assignment.failover = assignment.failover or previous
    return route, assignment
