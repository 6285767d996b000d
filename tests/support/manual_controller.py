"""Plays the controller's part by hand: publishes routes, keeps the heartbeat and reads the outcomes."""

import time
from itertools import count

from msgspec.structs import replace

from litecanary.common.serialization import decode, encode
from litecanary.models.events import Batch
from litecanary.models.route import NearRollback, Route
from litecanary.models.version import Catalog, ResolvedVersion, Version
from litecanary.store import keys
from tests.support.servers import eventually

SECRET = b"a secret for signing request ids"

_revisions = count(1)


def push(redis, route):
    redis.call("HSET", keys.ROUTES, route.alias, encode(route))
    redis.call("XADD", keys.CHANGES, "*", "route", encode(route))


class Control:
    def __init__(self, stack):
        self.stack, self.redis = stack, stack.redis
        self.route = None
        self.redis.call("SET", keys.SECRET, SECRET)
        self.beat()
        self._position, self._since = self.redis.last_id(keys.OUTCOMES), time.time()
        self.batches = []
        self._taken = dict.fromkeys(("outcomes", "feedback", "pairs", "calls"), 0)

    def beat(self, seconds=30):
        self.redis.call("SET", keys.HEARTBEAT, "1", "PX", int(seconds * 1000))

    def catalog(self):
        return decode(self.redis.call("HGET", keys.CATALOGS, self.stack.workers()[0].catalog), Catalog)

    def arm(self, version):
        version = Version.plain(version) if isinstance(version, str) else version
        return ResolvedVersion(version, self.catalog().models[version.model].hash)

    def start(self, candidate="support-v2", weight=1.0, *, alias="support", baseline=None, **fields):
        self.route = Route(alias=alias, revision=0, baseline=self.arm(baseline or alias))
        rollout = f"rollout-{next(_revisions)}"
        return self.change(rollout=rollout, candidate=self.arm(candidate), weight=weight, **fields)

    def roll_back(self):
        return self.change(candidate=None, weight=0.0, reverted=self.route.candidate.version.model)

    def promote(self):
        return self.change(baseline=self.route.candidate, candidate=None, weight=0.0)

    def change(self, **fields):
        """Returns once every worker has the new route."""
        self.route = route = replace(self.route, revision=next(_revisions), **fields)
        push(self.redis, route)
        eventually(lambda: self.is_served(route))
        return route

    def announce_near_rollback(self, *aliases):
        self.redis.call("XADD", keys.CHANGES, "*", "near_rollback", encode(NearRollback(aliases=aliases)))

    def is_served(self, route):
        revisions = [worker.revisions.get(route.alias) for worker in self.stack.workers()]
        return revisions == [route.revision] * self.stack.worker_count

    def take(self, number, kind="outcomes"):
        """The next rows of a kind. There must be no more than were asked for."""
        # News of any alias makes the workers send what is waiting, which keeps the tests quick.
        eventually(lambda: len(self._unread(kind)) >= number or self.announce_near_rollback("another"))
        rows = self._unread(kind)
        assert len(rows) == number, rows
        self._taken[kind] += number
        # A worker reports a call when it ends, so a later one may come first.
        return sorted(rows, key=lambda row: row.started) if kind == "outcomes" else rows

    def outcome(self):
        return self.take(1)[0]

    def rest(self, kind="outcomes", wait=0.3):
        """Whatever else arrives."""
        time.sleep(wait)
        rows = self._unread(kind)
        self._taken[kind] += len(rows)
        return rows

    def _unread(self, kind):
        for entry in self.redis.read({keys.OUTCOMES: self._position}).get(keys.OUTCOMES, []):
            self._position = entry.id
            self.batches.append(decode(entry.fields[b"batch"], Batch))
        rows = [row for batch in self.batches for row in getattr(batch, kind)]
        ours = [row for row in rows if getattr(row, "started", self._since) >= self._since]
        return [row for row in ours if kind != "calls" or row.rollout == self.route.rollout][
            self._taken[kind] :
        ]
