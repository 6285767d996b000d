"""The newest failed and badly rated requests of each alias."""

from collections.abc import Iterable, Iterator

from litecanary.store import keys
from litecanary.store.commit import Commit
from litecanary.store.reader import Store
from litecanary.stored import Stored, decode, encode

MAX_FAILURES = 10_000


class BadRequest(Stored, kw_only=True):
    request_id: str
    started: float
    version: str
    slice: str
    cause: str  # a failure class, "refusal", or the name of the feedback
    score: float | None = None


def keep_failures(commit: Commit, alias: str, requests: Iterable[BadRequest]) -> None:
    for request in requests:
        commit.append(keys.failures(alias), MAX_FAILURES, "request", encode(request))


def read_failures(store: Store, alias: str) -> Iterator[BadRequest]:
    """Newest first."""
    return (decode(entry.fields[b"request"], BadRequest) for entry in store.walk(keys.failures(alias)))
