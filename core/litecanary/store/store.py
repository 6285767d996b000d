"""Reading what is stored."""

import time
from collections.abc import Iterator
from contextlib import suppress

from litecanary.common.serialization import S, decode
from litecanary.errors import InputError
from litecanary.models.alias import AliasSettings, AliasState
from litecanary.models.fleet import WORKER_SECONDS, Fleet, Worker
from litecanary.models.history import Transition
from litecanary.models.timeline import Timeline
from litecanary.models.version import Catalog, Version
from litecanary.store import keys
from litecanary.store.commit import Commit
from litecanary.store.connection import Connection, Entry

PAGE = 500


class Store:
    def __init__(self, redis: Connection) -> None:
        self.redis = redis
        self._catalogs: dict[str, Catalog] = {}

    def state(self, alias: str) -> AliasState | None:
        return self.field(keys.STATES, alias, AliasState)

    def state_to_change(self, alias: str, commit: Commit) -> AliasState:
        """`commit` will be refused if anything about the alias changes meanwhile, even a count."""
        payload = self.redis.call("HGET", keys.STATES, alias) or b""
        commit.expect(keys.STATES, payload.decode(), alias)
        return decode(payload, AliasState) if payload else AliasState.new(alias)

    def states(self) -> list[AliasState]:
        return [decode(payload, AliasState) for _, payload in sorted(self.redis.hash(keys.STATES).items())]

    def alias_settings(self, alias: str) -> AliasSettings:
        return self.field(keys.SETTINGS, alias, AliasSettings) or AliasSettings()

    def version(self, name: str) -> Version:
        """The registered version of that name, or else the model_name as it stands."""
        return self.field(keys.VERSIONS, name, Version) or Version.plain(name)

    def history(self, alias: str) -> Iterator[Transition]:
        """Newest first."""
        return (decode(entry.fields[b"transition"], Transition) for entry in self.walk(keys.history(alias)))

    def fleet(self, *, last_known: bool = False) -> Fleet:
        """The workers that are alive, or that last were: a full Redis takes no reports."""
        workers = []
        for payload in self.redis.hash(keys.WORKERS).values():
            with suppress(InputError):  # an unreadable report must not stop a rollback
                workers.append(decode(payload, Worker))
        offset, now = self.redis.clock_offset(), time.time()
        silences = [worker.silent_for(now, offset) for worker in workers]
        longest = WORKER_SECONDS + (max(0.0, min(silences, default=0.0)) if last_known else 0.0)
        workers = [worker for worker, silence in zip(workers, silences, strict=True) if silence < longest]
        wanted = {worker.catalog for worker in workers}
        found = {name: self._catalogs.get(name) or self._catalog(name) for name in wanted}
        self._catalogs = {name: catalog for name, catalog in found.items() if catalog}
        return Fleet(workers, list(self._catalogs.values()))

    def has_leader(self) -> bool:
        return bool(self.redis.call("EXISTS", keys.LEADER))

    def timeline(self, alias: str) -> Timeline:
        return self.field(keys.TIMELINES, alias, Timeline) or Timeline()

    def eviction_risk(self) -> str | None:
        """Why this Redis could drop our state, if it could. Only the lease and the heartbeat have a TTL."""
        policy = self.redis.call("INFO", "memory").get("maxmemory_policy", "")
        if policy.startswith("allkeys"):
            return f"Redis's maxmemory-policy is {policy}, which could drop a rollout's state: use noeviction"
        return None

    def identity(self) -> str | None:
        """The Redis user that this connection is logged in as; None where Redis refuses to say."""
        user: bytes | str | None = self.redis.call_if_allowed("ACL WHOAMI")
        return user.decode() if isinstance(user, bytes) else user

    def field(self, key: str, name: str, kind: type[S]) -> S | None:
        payload = self.redis.call("HGET", key, name)
        return decode(payload, kind) if payload else None

    def walk(self, stream: str) -> Iterator[Entry]:
        """A whole stream, newest first, a page at a time."""
        before = None
        while page := self.redis.newest(stream, PAGE, before=before):
            yield from page
            before = page[-1].id

    def _catalog(self, name: str) -> Catalog | None:
        with suppress(InputError):
            return self.field(keys.CATALOGS, name, Catalog)
        return None
