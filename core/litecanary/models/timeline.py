"""How a rollout's intervals moved, thinned to a bounded number of points."""

from msgspec import Struct, field

from litecanary.common.serialization import Stored
from litecanary.models.check_result import CheckResult
from litecanary.models.rollout import Rollout

MAX_POINTS = 100


class Estimate(Struct, array_like=True):
    estimate: float | None
    low: float | None
    high: float | None
    limit: float | None

    @classmethod
    def of(cls, check: CheckResult) -> "Estimate":
        low, high = check.interval or (None, None)
        return cls(check.estimate, low, high, check.limit)


class Point(Struct, array_like=True):
    at: float
    weight: float
    checks: dict[str, Estimate]


class Timeline(Stored, kw_only=True):
    rollout: str = ""
    points: list[Point] = field(default_factory=list)

    def extend(self, rollout: Rollout, now: float) -> bool:
        """Adds a point if one is due, and says whether it did."""
        spacing = (now - rollout.started_at) / (MAX_POINTS / 2)
        if self.points and self.points[-1].weight == rollout.weight and now - self.points[-1].at < spacing:
            return False
        readings = {check.name: Estimate.of(check) for check in rollout.checks}
        self.points.append(Point(now, rollout.weight, readings))
        if len(self.points) > MAX_POINTS:
            del self.points[1:-1:2]
        return True
