"""What has happened to an alias."""

from msgspec import field

from litecanary.common.serialization import Stored
from litecanary.models.rollout import Rollout
from litecanary.models.version import ResolvedVersion


class Transition(Stored, kw_only=True):
    """An entry of an alias's history."""

    alias: str
    at: float
    event: str
    by: str
    reason: str
    baseline: ResolvedVersion  # what the alias serves afterwards
    rollout: Rollout | None = None
    hashes: dict[str, str] = field(default_factory=dict)  # by version

    def headline(self) -> str:
        rollout = self.rollout
        subject = f" {rollout.candidate.name}" if rollout else ""
        where = f" at {rollout.weight * 100:g}%" if rollout and rollout.phase.live else ""
        if rollout and self.event in ("rolled_back", "promoted"):
            where = f" after {sum(rollout.requests.values()):,} requests"
        return f"{self.alias}: {self.event.replace('_', ' ')}{subject}{where}"
