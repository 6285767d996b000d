"""The newest failed and badly rated requests of each alias."""

from collections.abc import Collection, Iterator
from typing import Self

from litecanary.common.serialization import Stored, decode, encode
from litecanary.models.events import FeedbackRow
from litecanary.store import keys
from litecanary.store.commit import Commit
from litecanary.store.store import Store

MAX_FAILURES = 10_000


class BadRequest(Stored, kw_only=True, gc=False):
    request_id: str
    started: float
    version: str
    slice: str
    cause: str  # a failure class, a Defect, "refusal", "changed_" and an Aspect, or the name of the feedback
    score: float | None = None

    @classmethod
    def of(cls, row: FeedbackRow, cause: str, score: float | None = None) -> Self:
        return cls(
            request_id=row.request_id,
            started=row.started,
            version=row.version,
            slice=row.slice,
            cause=cause,
            score=score,
        )


def keep_failures(commit: Commit, alias: str, requests: Collection[BadRequest]) -> None:
    if requests:
        commit.write_many("LPUSH", keys.failures(alias), [encode(request) for request in requests])
        commit.write("LTRIM", keys.failures(alias), 0, MAX_FAILURES - 1)


def read_failures(store: Store, alias: str) -> Iterator[BadRequest]:
    """Newest first."""
    return (
        decode(payload, BadRequest) for payload in store.redis.call("LRANGE", keys.failures(alias), 0, -1)
    )
