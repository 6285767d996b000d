"""A gateway's side of the store: it reads routes and appends outcomes."""

from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from litecanary.common.hashing import digest
from litecanary.common.serialization import decode, encode
from litecanary.config.capabilities import CAPABILITIES
from litecanary.errors import InputError, NotFound
from litecanary.models.capture import Capture
from litecanary.models.conversation import Origin, Origins
from litecanary.models.fleet import Worker
from litecanary.models.route import HEARTBEAT_SECONDS, NearRollback, Route
from litecanary.models.version import Catalog, Version
from litecanary.store import capture, keys
from litecanary.store.connection import Connection

MAX_BATCHES = 50_000  # the controller trims what it has counted; this cap holds when none runs
MAX_ORIGIN_BATCHES = 10_000
FRESH_SECONDS = 5.0  # a heartbeat's age is read from its TTL, which a failover can put out


class Changes(NamedTuple):
    routes: list[Route]
    near_rollback: set[str]  # aliases
    position: str  # from which to read on


class GatewayStore:
    def __init__(self, redis: Connection) -> None:
        self._redis = redis

    def routes(self) -> tuple[list[Route], str]:
        """Every route, and the position from which `changes` follows them."""
        position = self._redis.last_id(keys.CHANGES)
        return _readable(list(self._redis.hash(keys.ROUTES).values())), position

    def changes(self, position: str, wait: float) -> Changes:
        """What was pushed after `position`, as soon as there is anything."""
        entries = self._redis.read({keys.CHANGES: position}, wait=wait).get(keys.CHANGES, [])
        routes = _readable([entry.fields.get(b"route", b"") for entry in entries])
        near_rollback: set[str] = set()
        for entry in entries:
            with suppress(InputError):
                near_rollback.update(decode(entry.fields.get(b"near_rollback", b""), NearRollback).aliases)
        return Changes(routes, near_rollback, entries[-1].id if entries else position)

    def version(self, name: str) -> Version | None:
        payload = self._redis.call("HGET", keys.VERSIONS, name)
        return decode(payload, Version) if payload else None

    def secret(self) -> bytes | None:
        """The key that signs request ids. A controller makes it."""
        secret: bytes | None = self._redis.call("GET", keys.SECRET)
        return secret

    def required_secret(self) -> bytes:
        if secret := self.secret():
            return secret
        raise NotFound("this Redis has no key for request ids: no controller has run on it")

    def heartbeat_left(self) -> float:
        """Seconds until the controller's heartbeat lapses."""
        milliseconds: int = self._redis.call("PTTL", keys.HEARTBEAT)
        return max(milliseconds, 0) / 1000

    def controllers_time(self) -> float | None:
        """None without a fresh heartbeat, and under a controller of release 0.1.0."""
        beat = self._redis.call("GET", keys.HEARTBEAT) or b""
        age = HEARTBEAT_SECONDS - self.heartbeat_left()
        with suppress(ValueError):
            return float(beat.partition(b" at=")[2]) + age if age < FRESH_SECONDS else None
        return None

    def append(self, batch: bytes) -> None:
        """Adds an encoded Batch."""
        self._redis.call("XADD", keys.OUTCOMES, "MAXLEN", "~", MAX_BATCHES, "*", "batch", batch)

    def capture(self, alias: str, settings: Capture, request: bytes) -> None:
        capture.add_request(self._redis, alias, settings, request)

    def empty_capture(self, alias: str) -> None:
        self._redis.call("XTRIM", keys.capture(alias), "MAXLEN", 0)  # a gateway's role may not delete

    def expire_capture(self, alias: str, settings: Capture) -> None:
        capture.drop_expired(self._redis, alias, settings)

    def share_origins(self, worker: str, origins: list[Origin]) -> None:
        entry = (worker, encode(Origins(rows=origins)))
        self._redis.call("XADD", keys.SESSIONS, "MAXLEN", "~", MAX_ORIGIN_BATCHES, "*", *entry)

    def origins(self, worker: str, position: str, wait: float) -> tuple[list[Origin], str]:
        """What the other workers shared after `position`, and the next position."""
        entries = self._redis.read({keys.SESSIONS: position}, wait=wait).get(keys.SESSIONS, [])
        origins: list[Origin] = []
        for entry in entries:
            for author, payload in entry.fields.items():
                with suppress(InputError):
                    origins += decode(payload, Origins).rows if author != worker.encode() else ()
        return origins, entries[-1].id if entries else position

    def report(self, worker: Worker, catalog: Catalog | None) -> None:
        """Leave out a catalog that Redis is known to have, to save a round trip."""
        if catalog and not self._redis.call("HEXISTS", keys.CATALOGS, worker.catalog):
            self._redis.call("HSET", keys.CATALOGS, digest(catalog), encode(catalog))
        stamped = replace(worker, clock_offset=self._redis.clock_offset())
        self._redis.call("HSET", keys.WORKERS, worker.id, encode(stamped))

    def leave(self, worker_id: str) -> None:
        self._redis.call("HDEL", keys.WORKERS, worker_id)


def _readable(payloads: list[bytes]) -> list[Route]:
    """One route that we cannot read must not stop the others."""
    routes = []
    for payload in payloads:
        try:
            routes.append(decode(payload, Route).for_worker(CAPABILITIES))
        except InputError:
            continue
    return routes
