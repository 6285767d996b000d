"""Redis comes back empty, or from a replica that was behind. A worker then reports the route that it kept."""

from contextlib import contextmanager

from litecanary.routes import descends
from litecanary.store import keys
from tests.cli.run import litecanary


@contextmanager
def missed_by_the_replica(rig):
    redis = rig.store.redis
    replica = {key: redis.call("DUMP", key, NEVER_DECODE=[]) for key in redis.call("KEYS", "*")}
    yield
    rig.kept = rig.route()
    redis.call("FLUSHALL")
    for key, dump in replica.items():
        redis.call("RESTORE", key, 0, dump)


def empty(rig):
    rig.kept = rig.route()
    rig.store.redis.call("FLUSHALL")


def recovered_route(rig):
    """The route after the worker's report, which the worker must be able to accept."""
    rig.worker.report(ahead=[rig.kept])
    for _ in range(3):
        rig.step()
    route = rig.route()
    assert descends(route.revision, route.lineage, rig.kept.revision)
    assert rig.events().count("recovered") == 1
    return route


def promote(rig):
    rig.start()
    rig.command("promote", reason="fine")


def test_an_emptied_redis_gets_the_gateways_baseline_back(real_rig):
    promote(real_rig)
    real_rig.start("support-v3")
    empty(real_rig)

    route = recovered_route(real_rig)

    assert (route.baseline.name, route.candidate) == ("support-v2", None)


def test_a_write_before_the_first_report_does_not_hide_the_loss(real_rig):
    promote(real_rig)
    empty(real_rig)
    real_rig.apply(aliases={"support": None})
    hasty = real_rig.route()

    assert not descends(hasty.revision, hasty.lineage, real_rig.kept.revision)
    assert recovered_route(real_rig).baseline.name == "support-v2"


def test_a_lost_gate_must_be_applied_again_before_a_start(real_rig):
    real_rig.apply(aliases={"support": {"require_gate": True}})
    empty(real_rig)
    recovered_route(real_rig)

    assert "run `litecanary apply`" in real_rig.command("start", candidate="support-v2").message
    real_rig.apply(aliases={"support": {"require_gate": True}})
    assert "requires the gate" in real_rig.command("start", candidate="support-v2").message


def test_a_missed_rollback_neither_revives_nor_promotes_the_candidate(real_rig):
    real_rig.start(stages=[50, 100], min_stage_time=10)
    real_rig.serve_until(lambda rollout: rollout.weight == 1)
    real_rig.serve(100)
    with missed_by_the_replica(real_rig):
        real_rig.command("rollback")
    real_rig.ahead += 20
    real_rig.step()

    route = recovered_route(real_rig)

    assert (route.baseline.name, route.candidate) == ("support", None)
    assert real_rig.events() == ["started", "advanced", "rolled_back", "recovered"]


def test_a_missed_pin_is_put_back_after_a_later_pause(real_rig):
    real_rig.start()
    with missed_by_the_replica(real_rig):
        real_rig.command("pin", version="support-v3", reason="outage")
    real_rig.store.redis.call("DEL", keys.LEADER)
    litecanary("pause", "support")

    route = recovered_route(real_rig)

    assert (route.baseline.name, route.candidate) == ("support-v3", None)


def test_a_missed_promotion_does_not_undo_a_later_rollback(real_rig):
    real_rig.start()
    with missed_by_the_replica(real_rig):
        real_rig.command("promote", reason="a mistake")
    real_rig.command("rollback")

    assert recovered_route(real_rig).baseline.name == "support"


def test_a_worker_that_was_merely_away_for_long_follows_the_current_route(real_rig):
    real_rig.start()
    old = real_rig.route()
    for _ in range(20):
        real_rig.command("pause")
        real_rig.command("resume")

    route = real_rig.route()

    assert old.revision not in route.lineage
    assert descends(route.revision, route.lineage, old.revision)
