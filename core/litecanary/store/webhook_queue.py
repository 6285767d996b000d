"""Every alias's transitions as one stream, and how far each webhook has come in it."""

from litecanary.common.serialization import Stored, decode, encode
from litecanary.store import keys
from litecanary.store.commit import Commit
from litecanary.store.connection import Entry
from litecanary.store.store import Store

REPORTED_SECONDS = 24 * 3600


class Delivered(Stored, kw_only=True):
    up_to: str  # an entry's id
    refusal: str = ""  # what the webhook answered, if that entry was given up


class Subscription:
    def __init__(self, store: Store, name: str, since: float) -> None:
        """A name that Redis does not know starts with the notices after `since`."""
        self._store, self._name, self._first = store, name, f"{int(since * 1000)}-0"

    def open(self) -> None:
        """Fixes where a new subscription starts, so that a restart does not move it."""
        if self._saved() is None:
            self.mark_delivered(self._first)

    def oldest_undelivered(self, wait: float = 0) -> Entry | None:
        position = self._saved() or self._first
        found = self._store.redis.read({keys.NOTICES: position}, wait=wait, count=1)
        return found[keys.NOTICES][0] if found else None

    def mark_delivered(self, entry_id: str, refusal: str = "") -> None:
        commit = Commit()  # unlike a plain write, it gets through on a full Redis
        commit.write("HSET", keys.DELIVERED, self._name, encode(Delivered(up_to=entry_id, refusal=refusal)))
        commit.apply(self._store.redis)

    def _saved(self) -> str | None:
        delivered = self._store.field(keys.DELIVERED, self._name, Delivered)
        return delivered.up_to if delivered else None


def recently_given_up(store: Store, now: float) -> dict[str, str]:
    """The answer of each webhook that refused its latest notice for good, within the last day."""
    found = {
        name: decode(payload, Delivered) for name, payload in store.hash_or_empty(keys.DELIVERED).items()
    }
    return {
        name: last.refusal
        for name, last in found.items()
        if last.refusal and Entry(last.up_to, {}).at > now - REPORTED_SECONDS
    }
