"""Reading what is stored."""

import time
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from typing import Any

from litecanary.common.serialization import S, decode, decode_readable
from litecanary.errors import Conflict, InputError, StoreError
from litecanary.models.actor import Actor
from litecanary.models.alias import AliasSettings, AliasState
from litecanary.models.fleet import WORKER_SECONDS, Fleet, Worker
from litecanary.models.history import Transition
from litecanary.models.route import Route
from litecanary.models.version import Catalog, Version
from litecanary.reporting.redis_faults import unreadable_state
from litecanary.store import keys
from litecanary.store.commit import Commit
from litecanary.store.connection import Connection, Entry, WrongType

PAGE = 500


class Store:
    def __init__(self, redis: Connection) -> None:
        self.redis = redis
        self._catalogs: dict[str, Catalog] = {}
        self._viewer: Actor | None = None

    def seen_by(self, actor: Actor) -> "Store":
        """The same store, whose lists of aliases hold only those that this actor may see."""
        if actor.aliases is None:
            return self
        limited = copy(self)
        limited._viewer = actor
        return limited

    def unlimited(self) -> "Store":
        return Store(self.redis) if self._viewer else self

    def shows(self, alias: str) -> bool:
        return self._viewer is None or self._viewer.sees(alias)

    def _require(self, alias: str) -> None:
        if self._viewer:
            self._viewer.require(alias)

    def state(self, alias: str) -> AliasState | None:
        self._require(alias)
        payload = self.redis.call("HGET", keys.STATES, alias)
        return _open_state(alias, payload) if payload else None

    def is_alias(self, name: str) -> bool:
        """Whether it has a state, whoever may see that."""
        return bool(self.redis.call("HEXISTS", keys.STATES, name))

    def state_to_change(self, alias: str, commit: Commit) -> AliasState:
        """`commit` will be refused if anything about the alias changes meanwhile, even a count."""
        self._require(alias)
        payload = self.redis.call("HGET", keys.STATES, alias) or b""
        state = _open_state(alias, payload) if payload else AliasState.new(alias)
        commit.expect(keys.STATES, payload.decode(), alias)
        return state

    def states(self) -> list[AliasState]:
        """Those that can be read."""
        return self.read_states()[0]

    def read_states(self) -> tuple[list[AliasState], dict[str, str]]:
        """The states that can be read, and by alias what is wrong with the others."""
        faults: dict[str, str] = {}
        return list(self.each_state(faults)), faults

    def each_state(self, faults: dict[str, str]) -> Iterator[AliasState]:
        """Opens them one at a time. What is wrong with the others is added to `faults`."""
        for alias, payload in sorted(self.redis.hash(keys.STATES).items()):
            if not self.shows(alias):
                continue
            try:
                yield decode(payload, AliasState)
            except InputError as error:
                faults[alias] = str(error)

    def route(self, alias: str) -> Route | None:
        return self.field(keys.ROUTES, alias, Route)

    def alias_settings(self, alias: str) -> AliasSettings:
        self._require(alias)
        return self.field(keys.SETTINGS, alias, AliasSettings) or AliasSettings()

    def version(self, name: str) -> Version | None:
        """The registered version of that name."""
        return self.field(keys.VERSIONS, name, Version)

    def history(self, alias: str) -> Iterator[Transition]:
        """Newest first."""
        self._require(alias)
        for entry in self.walk(keys.history(alias)):
            try:
                yield decode(entry.fields.get(b"transition", b""), Transition)
            except InputError:
                continue

    def fleet(self, *, last_known: bool = False) -> Fleet:
        """The workers that are alive, or that last were: a full Redis takes no reports."""
        workers = list(decode_readable(self.hash_or_empty(keys.WORKERS), Worker).values())
        offset, now = self.redis.clock_offset(), time.time()
        silences = [worker.silent_for(now, offset) for worker in workers]
        longest = WORKER_SECONDS + (max(0.0, min(silences, default=0.0)) if last_known else 0.0)
        workers = [worker for worker, silence in zip(workers, silences, strict=True) if silence < longest]
        wanted = {worker.catalog for worker in workers}
        found = {name: self._catalogs.get(name) or self._catalog(name) for name in wanted}
        catalogs = {name: catalog for name, catalog in found.items() if catalog}
        self._catalogs.clear()  # in place, since `seen_by` shares it
        self._catalogs.update(catalogs)
        return Fleet(workers, list(catalogs.values()), list(catalogs))

    def has_leader(self) -> bool:
        return bool(self.redis.call("EXISTS", keys.LEADER))

    def info(self) -> dict[str, Any] | None:
        """None where INFO is refused, which some proxies do by hanging up."""
        with suppress(StoreError):
            return dict(self.redis.call("INFO"))
        return None

    def eviction_risk(self) -> str | None:
        """Why this Redis could drop our state, if it could. Only the lease and the heartbeat have a TTL."""
        policy = (self.info() or {}).get("maxmemory_policy", "")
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

    def hash_or_empty(self, key: str) -> dict[str, bytes]:
        """For a hash whose wrong type must not stop a rollback."""
        with suppress(WrongType):
            return self.redis.hash(key)
        return {}

    def walk(self, stream: str) -> Iterator[Entry]:
        """A whole stream, newest first, a page at a time."""
        before = None
        while page := self.redis.newest(stream, PAGE, before=before):
            yield from page
            before = page[-1].id

    def _catalog(self, name: str) -> Catalog | None:
        with suppress(InputError, WrongType):
            return self.field(keys.CATALOGS, name, Catalog)
        return None


def _open_state(alias: str, payload: bytes) -> AliasState:
    try:
        return decode(payload, AliasState)
    except InputError as error:
        raise Conflict(unreadable_state(alias, str(error))) from None
