"""The newest failed and badly rated requests of each alias."""

from collections.abc import Collection, Iterator

from litecanary.common.serialization import Stored, decode, encode
from litecanary.store import keys
from litecanary.store.commit import Commit
from litecanary.store.store import Store

MAX_FAILURES = 10_000


class BadRequest(Stored, kw_only=True):
    request_id: str
    started: float
    version: str
    slice: str
    cause: str  # a failure class, "refusal", or the name of the feedback
    score: float | None = None


def keep_failures(commit: Commit, alias: str, requests: Collection[BadRequest]) -> None:
    if requests:
        commit.write_many("LPUSH", keys.failures(alias), [encode(request) for request in requests])
        commit.write("LTRIM", keys.failures(alias), 0, MAX_FAILURES - 1)


def read_failures(store: Store, alias: str) -> Iterator[BadRequest]:
    """Newest first."""
    return (
        decode(payload, BadRequest) for payload in store.redis.call("LRANGE", keys.failures(alias), 0, -1)
    )
