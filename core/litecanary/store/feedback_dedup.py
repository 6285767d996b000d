"""The feedback that has been counted, kept for the length of the feedback window."""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b

from litecanary.common.durations import HOUR
from litecanary.config.policy import FEEDBACK_WINDOW
from litecanary.models.events import FeedbackRow
from litecanary.store import keys
from litecanary.store.commit import Commit
from litecanary.store.connection import Connection, WrongType

Label = tuple[int, bytes]  # the hour of its request, and a hash of the request and the signal


def label_of(row: FeedbackRow, name: str) -> Label:
    return int(row.started // HOUR), blake2b(f"{name} {row.request_id}".encode(), digest_size=10).digest()


class Labels:
    """The keys have no TTL, so that no eviction policy that we accept can drop them; `write` expires them."""

    def __init__(self, redis: Connection, hours: set[int]) -> None:
        self._redis = redis
        self._hours = hours  # those that have a key
        self._mistyped: set[int] = set()  # hours whose key takes nothing, so that their labels stay in memory
        self._unsaved: defaultdict[int, dict[bytes, float]] = defaultdict(dict)

    def scores(self, labels: Sequence[Label]) -> dict[Label, float]:
        """The scores of those that have been counted."""
        by_hour = defaultdict(list)
        for hour, name in labels:
            by_hour[hour].append(name)
        found = {}
        for hour, names in by_hour.items():
            unsaved = self._unsaved.get(hour, {})
            for name, saved in zip(names, self._saved(hour, names), strict=True):
                if (score := unsaved.get(name, saved)) is not None:
                    found[hour, name] = float(score)
        return found

    def _saved(self, hour: int, names: list[bytes]) -> list[bytes | None]:
        try:
            saved: list[bytes | None] = self._redis.call("HMGET", keys.labels(hour), *names)
        except WrongType:
            self._mistyped.add(hour)
            return [None] * len(names)
        self._mistyped.discard(hour)
        return saved

    def add(self, label: Label, score: float) -> None:
        self._unsaved[label[0]][label[1]] = score

    def write(self, commit: Commit, now: float) -> None:
        for hour, scores in self._unsaved.items():
            self._hours.add(hour)
            commit.write_many("HSET", keys.labels(hour), [part for pair in scores.items() for part in pair])
        for hour in self._unsaved.keys() - self._mistyped:
            del self._unsaved[hour]
        for hour in [hour for hour in self._hours if (hour + 2) * HOUR < now - FEEDBACK_WINDOW]:
            commit.write("UNLINK", keys.labels(hour))
            self._hours.remove(hour)
            self._unsaved.pop(hour, None)
