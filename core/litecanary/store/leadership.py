"""A controller's side of the store: the lease, the streams that it follows, and its checkpoint."""

import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from litecanary.common.serialization import decode, decode_readable, encode
from litecanary.errors import InputError, StoreError
from litecanary.models.alias import AliasState
from litecanary.models.fleet import Worker
from litecanary.models.route import HEARTBEAT_SECONDS, NearRollback, Route
from litecanary.models.timeline import Timeline
from litecanary.store import keys
from litecanary.store.commit import MAX_CHANGES, UNREADABLE_REVISION, Commit
from litecanary.store.connection import Entry, Refused, WrongType
from litecanary.store.cursor import read_cursor
from litecanary.store.repair import repair
from litecanary.store.store import Store

LEASE_SECONDS = 5
KEPT_OUTCOME_SECONDS = 60  # after they are counted, for people to look at
KEPT_COMMAND_SECONDS = 3600
FORGET_WORKER_SECONDS = 600


class News(NamedTuple):
    batches: list[Entry]
    commands: list[Entry]
    routes: list[Route]


class Superseded(Exception):
    """Redis no longer holds what this controller last read or wrote."""


class Leadership:
    """One controller's hold on the lease. Every write is refused once another controller leads."""

    def __init__(self, store: Store, name: str, moved: dict[str, str]) -> None:
        self.moved_at_claim = moved
        self._store, self._redis, self._name = store, store.redis, name
        self._serial = (self._redis.call("HGET", keys.CURSOR, "serial") or b"").decode()
        self._changes = self._redis.last_id(keys.CHANGES)
        self._renewed_at = time.monotonic()
        self.cursor = read_cursor(store)

    @classmethod
    def claim(cls, store: Store, name: str) -> "Leadership | None":
        holder = ""
        with suppress(WrongType):
            holder = (store.redis.call("GET", keys.LEADER) or b"").decode()
        if holder not in ("", name):
            return None
        moved = repair(store)
        commit = Commit()
        commit.expect(keys.LEADER, holder)
        commit.write("SET", keys.LEADER, name, "EX", LEASE_SECONDS)
        commit.write("SET", keys.SECRET, secrets.token_hex(32), "NX")
        return cls(store, name, moved) if commit.apply(store.redis) else None

    def keep_lease(self) -> None:
        """For long work between commits. If the lease lapsed, the same work would start over, for ever."""
        if (now := time.monotonic()) - self._renewed_at < LEASE_SECONDS / 3:
            return
        commit = Commit()
        commit.expect(keys.LEADER, self._name)
        commit.write("EXPIRE", keys.LEADER, LEASE_SECONDS)
        if not commit.apply(self._redis):
            raise Superseded
        self._renewed_at = now

    def resign(self) -> None:
        commit = Commit()
        commit.expect(keys.LEADER, self._name)
        commit.write("DEL", keys.LEADER)
        with suppress(StoreError):  # the lease then lapses by itself
            commit.apply(self._redis)

    def checkpoints(self) -> dict[str, bytes]:
        return self._redis.hash(keys.EVIDENCE)

    def revisions(self) -> dict[str, int]:
        found = self._redis.hash(keys.REVISIONS)
        return {alias: int(text) if text.isdigit() else UNREADABLE_REVISION for alias, text in found.items()}

    def routes(self) -> dict[str, Route]:
        return decode_readable(self._redis.hash(keys.ROUTES), Route)

    def timelines(self) -> dict[str, Timeline]:
        return decode_readable(self._store.hash_or_empty(keys.TIMELINES), Timeline)

    def mistyped_keys(self) -> dict[str, str]:
        """Of those that all aliases share."""
        return self._redis.mistyped(keys.every_key())

    def repair(self) -> dict[str, str]:
        """Takes back the shared keys that have the wrong type, and says where each one's value went."""
        moved = repair(self._store, serial=self._serial)
        if keys.SECRET in moved:
            self._redis.call("SET", keys.SECRET, secrets.token_hex(32), "NX")
        return moved

    def read(self, wait: float, count: int) -> News:
        after = {
            keys.OUTCOMES: self.cursor.outcomes,
            keys.COMMANDS: self.cursor.commands,
            keys.CHANGES: self._changes,
        }
        try:
            found = self._redis.read(after, wait=wait, count=count)
        except WrongType:
            mistyped = self._redis.mistyped((keys.OUTCOMES, keys.COMMANDS))
            sound = {stream: position for stream, position in after.items() if stream not in mistyped}
            found = self._redis.read(sound, wait=wait, count=count)
        after |= {stream: entries[-1].id for stream, entries in found.items()}
        self.cursor.outcomes, self.cursor.commands, self._changes = after.values()
        routes = []
        for entry in found.get(keys.CHANGES, []):
            with suppress(InputError):
                routes.append(decode(entry.fields.get(b"route", b""), Route))
        return News(found.get(keys.OUTCOMES, []), found.get(keys.COMMANDS, []), routes)

    def commit(self, commit: Commit, *, heartbeat: bool) -> None:
        """Counts and stream position move together, so a crash cannot count a batch twice."""
        serial = secrets.token_hex(8)
        commit.expect(keys.LEADER, self._name)
        commit.expect(keys.CURSOR, self._serial, "serial")  # a replica that took over may be behind us
        commit.write("HSET", keys.CURSOR, "serial", serial, "cursor", encode(self.cursor))
        commit.write("EXPIRE", keys.LEADER, LEASE_SECONDS)
        if heartbeat:
            beat = f"{self._name} at={time.time():.3f}"  # gateways date their rows by this clock
            commit.write("SET", keys.HEARTBEAT, beat, "EX", int(HEARTBEAT_SECONDS))
        commit.write("XTRIM", keys.OUTCOMES, "MINID", _earlier(self.cursor.outcomes, KEPT_OUTCOME_SECONDS))
        commit.write("XTRIM", keys.COMMANDS, "MINID", _earlier(self.cursor.commands, KEPT_COMMAND_SECONDS))
        if not commit.apply(self._redis):
            raise Superseded
        self._serial, self._renewed_at = serial, time.monotonic()

    def announce_near_rollback(self, aliases: Iterable[str]) -> None:
        """Workers then send these aliases' outcomes at once, for a while. No decision depends on it."""
        entry = ("near_rollback", encode(NearRollback(aliases=sorted(aliases))))
        with suppress(Refused):
            self._redis.call("XADD", keys.CHANGES, "MAXLEN", "~", MAX_CHANGES, "*", *entry)

    def forget_workers(self, now: float) -> None:
        """Drops the reports of workers that died, and the catalogs that no worker has."""
        unused = set(self._store.hash_or_empty(keys.CATALOGS))
        offset = self._redis.clock_offset()
        for worker_id, payload in self._redis.hash(keys.WORKERS).items():
            with suppress(InputError):
                worker = decode(payload, Worker)
                if worker.silent_for(now, offset) < FORGET_WORKER_SECONDS:
                    unused.discard(worker.catalog)
                    continue
            self._redis.call("HDEL", keys.WORKERS, worker_id)
        if unused:
            self._redis.call("HDEL", keys.CATALOGS, *unused)


def keep_state(commit: Commit, state: AliasState) -> None:
    """For a key that was lost. Any other change of a state needs the guards of `Commit.save`."""
    commit.write("HSET", keys.STATES, state.alias, encode(state))


def keep_evidence(commit: Commit, alias: str, checkpoint: bytes) -> None:
    commit.write("HSET", keys.EVIDENCE, alias, checkpoint)


def _earlier(entry_id: str, seconds: float) -> int:
    return max(0, int(entry_id.partition("-")[0]) - int(seconds * 1000))
