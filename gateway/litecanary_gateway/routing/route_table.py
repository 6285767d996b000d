"""The routes that this worker serves. They never go back, whatever Redis has forgotten."""

from collections.abc import Iterable

from msgspec import field

from litecanary.common.serialization import Stored
from litecanary.lifecycle.recovery import descends
from litecanary.models.route import Route


class RouteSnapshot(Stored, kw_only=True):
    """What a worker keeps on disk, to start without Redis."""

    routes: list[Route] = field(default_factory=list)
    secrets: list[bytes] = field(default_factory=list)  # newest first


class RouteTable:
    """Written by one thread, and read by requests with no lock."""

    def __init__(self, saved: RouteSnapshot | None = None) -> None:
        snapshot = saved or RouteSnapshot()
        self.routes = {route.alias: route for route in snapshot.routes}
        self.secrets = snapshot.secrets
        self.is_loaded = saved is not None
        self.lost: set[str] = set()  # aliases whose route in Redis is missing, or does not descend from ours

    def offer(self, routes: Iterable[Route]) -> None:
        for route in routes:
            held = self.routes.get(route.alias)
            if held and not descends(route.revision, route.lineage, held.revision):
                self.lost.add(route.alias)
                continue
            if route != held:
                self.routes[route.alias] = route
            self.lost.discard(route.alias)

    def offer_all(self, routes: list[Route]) -> None:
        """Takes everything that Redis has."""
        self.offer(routes)
        self.lost |= self.routes.keys() - {route.alias for route in routes}
        self.is_loaded = True

    def offer_secret(self, secret: bytes | None) -> None:
        if secret and [secret] != self.secrets[:1]:
            self.secrets = [secret, *self.secrets[:1]]

    def revisions(self) -> dict[str, int]:
        return {alias: route.revision for alias, route in self.routes.items()}

    def ahead(self) -> list[Route]:
        return [self.routes[alias] for alias in sorted(self.lost)]

    def snapshot(self) -> RouteSnapshot:
        return RouteSnapshot(routes=list(self.routes.values()), secrets=self.secrets)
