"""The routes that this worker serves. They never go back, whatever Redis has forgotten."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec import field

from litecanary.common.serialization import Stored
from litecanary.lifecycle.recovery import descends
from litecanary.models.policy import GatewayPolicy
from litecanary.models.route import Route


class RouteSnapshot(Stored, kw_only=True):
    """What a worker keeps on disk, to start without Redis."""

    routes: list[Route] = field(default_factory=list)
    secrets: list[bytes] = field(default_factory=list)  # newest first


@dataclass(frozen=True, slots=True)
class Routing:
    route: Route

    @property
    def policy(self) -> GatewayPolicy:
        return self.route.policy


class RouteTable:
    """Written by one thread, and read by requests with no lock."""

    def __init__(self, saved: RouteSnapshot | None = None) -> None:
        snapshot = saved or RouteSnapshot()
        self.routings = {route.alias: Routing(route) for route in snapshot.routes}
        self.secrets = snapshot.secrets
        self.is_loaded = saved is not None
        self.lost: set[str] = set()  # aliases whose route in Redis is missing, or does not descend from ours

    def offer(self, routes: Iterable[Route]) -> None:
        for route in routes:
            held = self.routings.get(route.alias)
            if held and not descends(route.revision, route.lineage, held.route.revision):
                self.lost.add(route.alias)
                continue
            if not held or route != held.route:
                self.routings[route.alias] = Routing(route)
            self.lost.discard(route.alias)

    def offer_all(self, routes: list[Route]) -> None:
        """Takes everything that Redis has."""
        self.offer(routes)
        self.lost |= self.routings.keys() - {route.alias for route in routes}
        self.is_loaded = True

    def offer_secret(self, secret: bytes | None) -> None:
        if secret and [secret] != self.secrets[:1]:
            self.secrets = [secret, *self.secrets[:1]]

    def revisions(self) -> dict[str, int]:
        return {alias: routing.route.revision for alias, routing in self.routings.items()}

    def ahead(self) -> list[Route]:
        return [self.routings[alias].route for alias in sorted(self.lost)]

    def snapshot(self) -> RouteSnapshot:
        routes = [routing.route for routing in self.routings.values()]
        return RouteSnapshot(routes=routes, secrets=self.secrets)
