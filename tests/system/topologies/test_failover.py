"""A rollout goes on while Redis fails over or reshards. The worker is the plugin's own link to Redis."""

import time
from contextlib import contextmanager, suppress

import pytest

from litecanary.errors import StoreError
from litecanary.models.version import Catalog
from litecanary.store import Connection, command_queue, connect, keys
from litecanary_gateway.sync.route_sync import RouteSync
from tests.support import redis_layouts
from tests.support.cli_process import controller_thread
from tests.support.controller_harness import FakeWorker
from tests.support.redis_layouts import ask
from tests.support.servers import eventually, redis_server


class Rollout:
    def __init__(self, store, link, source):
        self.store, self.link, self.source, self.sent = store, link, source, 0

    def command(self, action, **fields):
        command_id = command_queue.queue(self.store.redis, {"action": action, "alias": "support", **fields})
        assert command_queue.reply_to(self.store.redis, command_id, 20).ok

    @property
    def route(self):
        return self.link.table.routes["support"]

    def serve(self, requests):
        for row in self.source.outcomes(requests, self.route):
            self.link.outbox.put(row)
        self.sent += requests

    def counted(self):
        with suppress(StoreError):
            return sum(self.store.state("support").served.values())

    def settle(self):
        eventually(lambda: self.counted() == self.sent, 60)

    def events(self):
        with suppress(StoreError):
            return [step.event for step in self.store.history("support")][::-1]


@contextmanager
def paused_rollout(url):
    source = FakeWorker(url)
    source.store.leave(source.name)
    catalog, store = Catalog(models=source.models), connect(url)
    link = RouteSync(url, lambda: catalog)
    link.start()
    try:
        with controller_thread(url):
            eventually(lambda: store.fleet().catalogs)
            rollout = Rollout(store, link, source)
            rollout.command(
                "start", candidate="support-v2", policy='{"stages": [50, 100], "min_stage_time": 0.2}'
            )
            rollout.command("pause")
            eventually(lambda: link.table.routes)
            rollout.serve(500)
            rollout.settle()
            yield rollout
    finally:
        link.close()


@pytest.fixture(autouse=True)
def saved_routes(monkeypatch, tmp_path):
    monkeypatch.setenv("LITECANARY_DATA_DIR", str(tmp_path))


def offset(server):
    return Connection(server.url).call("INFO", "replication")["master_repl_offset"]


def go_on_to_promotion(rollout):
    rollout.serve(500)
    rollout.settle()
    rollout.command("resume")
    eventually(lambda: rollout.serve(200) or rollout.route.baseline.name == "support-v2", 60)
    rollout.settle()
    assert rollout.events() == ["started", "paused", "resumed", "advanced", "promoted"]


@pytest.mark.parametrize(
    "layout", [redis_layouts.sentinel, pytest.param(redis_layouts.cluster, marks=pytest.mark.slow)]
)
def test_a_rollout_survives_the_death_of_the_primary(layout, tmp_path):
    with layout(tmp_path, replica=True) as redis, paused_rollout(redis.url) as rollout:
        written = offset(redis.primary)
        eventually(lambda: offset(redis.servers[-1]) >= written)

        redis.primary.kill()
        killed_at = time.monotonic()
        rollout.serve(500)
        rollout.settle()

        print(f"counting again {time.monotonic() - killed_at:.1f} s after the kill")
        go_on_to_promotion(rollout)


def test_a_failover_to_a_replica_that_missed_the_rollback_keeps_the_candidate_out(tmp_path):
    with redis_layouts.sentinel(tmp_path, replica=True) as redis, paused_rollout(redis.url) as rollout:
        ask(redis.primary, "ACL", "SETUSER", "default", "-psync", "-sync")
        ask(redis.primary, "CLIENT", "KILL", "TYPE", "replica")
        rollout.command("rollback")
        eventually(lambda: not rollout.route.candidate)
        assert connect(redis.servers[-1].url).state("support").live

        redis.primary.kill()
        eventually(lambda: rollout.route.candidate or "recovered" in (rollout.events() or ()), 60)

        assert rollout.route.candidate is None
        assert rollout.events() == ["started", "paused", "rolled_back", "recovered"]


@pytest.mark.slow
def test_a_rollout_survives_its_slot_moving_to_another_shard(tmp_path):
    with redis_layouts.cluster(tmp_path) as redis, paused_rollout(redis.url) as rollout:
        old, new = redis.primary, redis.others[0]
        ask(new, "CLUSTER", "SETSLOT", redis.slot, "IMPORTING", old.id)
        ask(old, "CLUSTER", "SETSLOT", redis.slot, "MIGRATING", new.id)
        while names := ask(old, "CLUSTER", "GETKEYSINSLOT", redis.slot, 1):
            ask(old, "MIGRATE", "127.0.0.1", new.port, names[0], 0, 5000, "REPLACE")
            rollout.serve(50)
            time.sleep(0.1)
        for server in (new, old, redis.others[1]):
            ask(server, "CLUSTER", "SETSLOT", redis.slot, "NODE", new.id)

        go_on_to_promotion(rollout)
        ask(new, "CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
        assert "allkeys-lru" in rollout.store.eviction_risk()  # it asks the shard that has our keys now


def test_a_rollout_runs_on_a_cluster_whose_url_names_other_shards(tmp_path):
    with redis_layouts.cluster(tmp_path) as redis, paused_rollout(redis.url) as rollout:
        go_on_to_promotion(rollout)

        with pytest.raises(StoreError, match=r"write redis\+cluster://"):
            connect(redis.others[0].url).states()


def test_a_connection_to_a_demoted_primary_is_not_kept(tmp_path):
    """A managed service moves its address to the new primary, and leaves the old connections open."""
    with redis_server(tmp_path) as server:
        redis = Connection(server.url)
        connection_id = redis.call("CLIENT ID")
        ask(server, "REPLICAOF", "127.0.0.1", 1)

        with pytest.raises(StoreError, match="read only"):
            redis.call("SET", keys.LEADER, "me")

        assert redis.call("CLIENT ID") != connection_id
