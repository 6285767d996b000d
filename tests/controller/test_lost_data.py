"""Redis comes back empty, or from a replica that was behind. A worker then reports the route that it kept."""

from contextlib import contextmanager

from litecanary.lifecycle.recovery import descends
from litecanary.store import keys
from tests.support.cli_process import litecanary


@contextmanager
def missed_by_the_replica(harness):
    redis = harness.store.redis
    replica = {key: redis.call("DUMP", key, NEVER_DECODE=[]) for key in redis.call("KEYS", "*")}
    yield
    harness.kept = harness.route()
    redis.call("FLUSHALL")
    for key, dump in replica.items():
        redis.call("RESTORE", key, 0, dump)


def empty(harness):
    harness.kept = harness.route()
    harness.store.redis.call("FLUSHALL")


def recovered_route(harness):
    """The route after the worker's report, which the worker must be able to accept."""
    harness.worker.report(ahead=[harness.kept])
    for _ in range(3):
        harness.step()
    route = harness.route()
    assert descends(route.revision, route.lineage, harness.kept.revision)
    assert harness.events().count("recovered") == 1
    return route


def promote(harness):
    harness.start()
    harness.command("promote", reason="fine")


def test_an_emptied_redis_gets_the_gateways_baseline_back(real_harness):
    promote(real_harness)
    real_harness.start("support-v3")
    empty(real_harness)

    route = recovered_route(real_harness)

    assert (route.baseline.name, route.candidate) == ("support-v2", None)


def test_a_write_before_the_first_report_does_not_hide_the_loss(real_harness):
    promote(real_harness)
    empty(real_harness)
    real_harness.apply(aliases={"support": None})
    hasty = real_harness.route()

    assert not descends(hasty.revision, hasty.lineage, real_harness.kept.revision)
    assert recovered_route(real_harness).baseline.name == "support-v2"


def test_a_lost_gate_must_be_applied_again_before_a_start(real_harness):
    real_harness.apply(aliases={"support": {"require_gate": True}})
    empty(real_harness)
    recovered_route(real_harness)

    assert "run `litecanary apply`" in real_harness.command("start", candidate="support-v2").message
    real_harness.apply(aliases={"support": {"require_gate": True}})
    assert "requires the gate" in real_harness.command("start", candidate="support-v2").message


def test_a_missed_rollback_neither_revives_nor_promotes_the_candidate(real_harness):
    real_harness.start(stages=[50, 100], min_stage_time=10)
    real_harness.serve_until(lambda rollout: rollout.weight == 1)
    real_harness.serve(100)
    with missed_by_the_replica(real_harness):
        real_harness.command("rollback")
    real_harness.ahead += 20
    real_harness.step()

    route = recovered_route(real_harness)

    assert (route.baseline.name, route.candidate) == ("support", None)
    assert real_harness.events() == ["started", "advanced", "rolled_back", "recovered"]


def test_a_missed_pin_is_put_back_after_a_later_pause(real_harness):
    real_harness.start()
    with missed_by_the_replica(real_harness):
        real_harness.command("pin", version="support-v3", reason="outage")
    real_harness.store.redis.call("DEL", keys.LEADER)
    litecanary("pause", "support")

    route = recovered_route(real_harness)

    assert (route.baseline.name, route.candidate) == ("support-v3", None)


def test_a_missed_promotion_does_not_undo_a_later_rollback(real_harness):
    real_harness.start()
    with missed_by_the_replica(real_harness):
        real_harness.command("promote", reason="a mistake")
    real_harness.command("rollback")

    assert recovered_route(real_harness).baseline.name == "support"


def test_a_worker_that_was_merely_away_for_long_follows_the_current_route(real_harness):
    real_harness.start()
    old = real_harness.route()
    for _ in range(20):
        real_harness.command("pause")
        real_harness.command("resume")

    route = real_harness.route()

    assert old.revision not in route.lineage
    assert descends(route.revision, route.lineage, old.revision)
