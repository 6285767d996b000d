"""An alias's recent request and label rates."""

from msgspec import Struct, field

from litecanary.common.durations import DAY, HOUR


class TrafficRates(Struct):
    since: float | None = None
    requests: dict[int, int] = field(default_factory=dict)  # by hour
    labels: dict[int, int] = field(default_factory=dict)

    def add(self, now: float, requests: int = 0, labels: int = 0) -> None:
        if self.since is None:
            self.since = now
        hour = int(now // HOUR)
        for counts, more in ((self.requests, requests), (self.labels, labels)):
            if hour not in counts:
                for old in [old for old in counts if old < hour - 24]:
                    del counts[old]
            counts[hour] = counts.get(hour, 0) + more

    def rates(self, now: float) -> tuple[float, float] | None:
        """Requests and labels a second over about the last day; None before anything was seen."""
        if self.since is None:
            return None
        first_hour = int((now - DAY) // HOUR)
        seconds = max(now - max(self.since, first_hour * HOUR), 1.0)
        requests, labels = (
            sum(count for hour, count in counts.items() if hour >= first_hour)
            for counts in (self.requests, self.labels)
        )
        return requests / seconds, labels / seconds
