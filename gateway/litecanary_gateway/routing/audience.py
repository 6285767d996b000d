"""An alias's route as it holds for one caller."""

from typing import NamedTuple

from msgspec.structs import replace

from litecanary.models.audience import Caller, excludes_more, exclusion_of
from litecanary.models.left_out import LeftOut
from litecanary.models.route import Route
from litecanary_gateway.routing.assignment import Assignment
from litecanary_gateway.routing.catalog import Models
from litecanary_gateway.routing.route_table import RouteTable


class CallersRoute(NamedTuple):
    route: Route
    left_out: LeftOut | None = None

    @property
    def barred(self) -> dict[str, LeftOut]:
        candidate = self.route.candidate
        return {candidate.name: self.left_out} if candidate and self.left_out is LeftOut.NOT_YET else {}

    def limit(self, assignment: Assignment) -> None:
        if self.left_out is LeftOut.EXCLUDED:
            assignment.failover, assignment.left_out = None, self.left_out
        elif self.left_out is LeftOut.WENT_FIRST:
            assignment.is_evidence, assignment.left_out = False, self.left_out


def route_for(caller: Caller, route: Route, models: Models) -> CallersRoute:
    if exclusion := exclusion_of(caller, route.exclusions):
        held = route.held_on(exclusion)
        if models.hashes.keys().isdisjoint((route.alias, held.baseline.version.model)):
            held = replace(held, baseline=route.baseline)  # nothing else is left to answer
        return CallersRoute(held, LeftOut.EXCLUDED)
    first = route.first_audience
    if not (first and route.candidate and route.weight) or route.shadow:
        return CallersRoute(route)
    is_first = caller.is_among(first.callers)
    if first.is_alone and not is_first:
        return CallersRoute(replace(route, withheld=[route.candidate.version.model]), LeftOut.NOT_YET)
    if is_first and not first.is_alone:
        # Or a night on which only they call would promote the candidate for everyone.
        return CallersRoute(replace(route, weight=max(route.weight, first.weight)), LeftOut.WENT_FIRST)
    return CallersRoute(route)


def excludes_more_now(table: RouteTable, route: Route) -> bool:
    """Whether a caller that this earlier route let in may have been excluded since."""
    latest = table.routes.get(route.alias)
    return bool(latest and excludes_more(latest.rules, route.rules))
