"""What the gateway workers report, one by one and taken together."""

from dataclasses import dataclass, field
from operator import itemgetter

import msgspec

from litecanary.common.serialization import Stored
from litecanary.errors import Conflict, NotFound
from litecanary.models.route import Route
from litecanary.models.version import Catalog, ModelEntry, ResolvedVersion, Version, is_wildcard

WORKER_SECONDS = 10.0  # a worker that has not reported for this long counts as gone


class Worker(Stored, kw_only=True):
    """A gateway worker's report."""

    id: str  # new at each boot
    reported_at: float
    catalog: str  # the hash of its Catalog
    revisions: dict[str, int]  # of the routes that it serves, by alias
    ahead: list[Route] = msgspec.field(default_factory=list)  # routes that it serves and Redis has lost
    dropped: int = 0  # outcomes given up since boot
    unrouted: int = 0  # requests served by the config, before it had routes from Redis or from disk
    capabilities: list[str] = msgspec.field(default_factory=list)
    clock_offset: float | None = None  # Redis's clock minus its own; None if Redis does not tell it the time
    litellm: str = ""  # the release that it runs in

    def silent_for(self, now: float, clock_offset: float | None) -> float:
        """Seconds since this report, by Redis's clock. `now` and `clock_offset` are the reader's."""
        if clock_offset is None or self.clock_offset is None:
            return now - self.reported_at
        return now + clock_offset - (self.reported_at + self.clock_offset)


@dataclass(frozen=True)
class Fleet:
    workers: list[Worker] = field(default_factory=list)
    catalogs: list[Catalog] = field(default_factory=list)  # each different one, once
    catalog_hashes: list[str] = field(default_factory=list)  # in the same order

    def entries(self, model: str) -> list[ModelEntry | None]:
        return [catalog.models.get(model) for catalog in self.catalogs]

    def any_entry(self, model: str) -> ModelEntry | None:
        """The entry of a worker that has it, and of an upgraded worker if there is one."""
        return max(filter(None, self.entries(model)), key=lambda entry: bool(entry.full_hash), default=None)

    def entry(self, model: str) -> ModelEntry:
        """The entry that every worker has."""
        entries = self.entries(model)
        found, best = [entry for entry in entries if entry], self.any_entry(model)
        if not entries:
            raise Conflict(
                "no gateway worker has reported: wait if LiteLLM is still starting, "
                "or else check that it has the plugin and this Redis"
            )
        if best is None:
            raise NotFound(f"the gateway has no model or version named {model!r}{self._near(model)}")
        if len(found) < len(entries):
            raise Conflict(f"only some gateway workers have {model!r}: wait until all have the same config")
        if not all(entry.is_behind(best.resolve(Version.plain(model))) for entry in found):
            raise Conflict(f"the gateway workers differ on what {model!r} is: wait until all agree")
        return best

    def arm(self, version: Version) -> ResolvedVersion:
        return self.entry(version.model).resolve(version)

    def has_changed(self, arm: ResolvedVersion) -> bool:
        """Whether any worker has lost or edited the entry behind this version."""
        return not all(_has(catalog, arm) for catalog in self.catalogs)

    def is_gone(self, arm: ResolvedVersion) -> bool:
        """Whether every worker has lost or edited it."""
        return bool(self.catalogs) and not any(_has(catalog, arm) for catalog in self.catalogs)

    def by_config(self) -> list["Fleet"]:
        """The workers that share each config, the largest group first."""
        groups = [
            Fleet([worker for worker in self.workers if worker.catalog == name], [catalog], [name])
            for name, catalog in sorted(
                zip(self.catalog_hashes, self.catalogs, strict=False), key=itemgetter(0)
            )
        ]
        return sorted(groups, key=lambda group: -len(group.workers))

    def behind(self, alias: str, revision: int) -> int:
        return sum(worker.revisions.get(alias, 0) < revision for worker in self.workers)

    def lacking(self, needs: list[str]) -> list[Worker]:
        """The workers that are too old for a rollout with these needs."""
        return [worker for worker in self.workers if not set(needs) <= set(worker.capabilities)]

    def _near(self, model: str) -> str:
        from difflib import get_close_matches

        names = [name for name in self.catalogs[0].models if not is_wildcard(name)]
        near = get_close_matches(model, names, n=1)
        return f"; did you mean {near[0]!r}?" if near else ""


def _has(catalog: Catalog, arm: ResolvedVersion) -> bool:
    entry = catalog.models.get(arm.version.model)
    return not arm.entry or bool(entry and entry.is_behind(arm))
