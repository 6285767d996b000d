"""Something else overwrites a key that all aliases share. Its value is moved aside, and the aliases go on."""

import pytest
from structlog.testing import capture_logs

from litecanary.models.actor import Actor
from litecanary.models.command import Action
from litecanary.services.doctor import examine
from litecanary.services.rollouts import pin, steer
from litecanary.store import keys
from litecanary.store.repair import REPAIRABLE
from litecanary_controller.reconcile.loop import REPAIR_SECONDS
from tests.controller.test_damaged_redis import counted, faults, overwrite, start_two

ON_CALL = Actor("on-call", True)
LEFT_ALONE = sorted(set(keys.every_key()) - set(REPAIRABLE))


def phases(harness):
    return [harness.store.state(alias).rollout.phase for alias in ("support", "other")]


def two_rollouts(harness):
    start_two(harness)
    harness.serve(30, alias="other")
    return harness


@pytest.mark.parametrize("key", REPAIRABLE)
def test_the_leader_takes_a_key_back_and_no_alias_loses_anything(real_harness, key):
    harness = two_rollouts(real_harness)
    overwrite(harness, key)

    with capture_logs() as logs:
        harness.ahead += REPAIR_SECONDS
        harness.step()
    harness.serve(200, errors=1.0)
    harness.restart()
    harness.serve(10, alias="other")

    assert (counted(harness, "support"), counted(harness, "other")) == ((200, 200), (40, 40))
    assert (phases(harness), harness.events()) == (["rolled_back", "running"], ["started", "rolled_back"])
    assert [route.weight for _, route in sorted(harness.worker.routes().items())] == [0.5, 0]
    assert harness.store.redis.call("SMEMBERS", keys.moved(key)) == {b"not ours"}
    assert keys.moved(key) in str(logs)
    assert [one.level for one in examine(harness.store) if keys.moved(key) in one.text] == ["warning"]
    assert harness.worker.store.secret()
    assert harness.command("pause", alias="other").ok


@pytest.mark.parametrize("key", [keys.STATES, keys.EVIDENCE, keys.ROUTES, keys.REVISIONS, keys.CURSOR])
def test_the_commit_that_meets_it_is_made_whole_and_once(real_harness, key):
    harness = two_rollouts(real_harness)
    harness.worker.serve(200, errors=1.0, started=harness.now())
    harness.worker.serve(10, alias="other", started=harness.now())
    overwrite(harness, key)

    harness.step()

    assert phases(harness) == ["rolled_back", "running"]
    harness.restart()
    harness.step()
    assert (counted(harness, "support"), counted(harness, "other")) == ((200, 200), (40, 40))
    assert (phases(harness), harness.events()) == (["rolled_back", "running"], ["started", "rolled_back"])


@pytest.mark.parametrize("key", sorted(set(REPAIRABLE) - {keys.STATES, keys.EVIDENCE}))
def test_a_new_leader_goes_on_and_repeats_no_outcome_and_no_command(real_harness, key):
    harness = two_rollouts(real_harness)
    harness.command("rollback")
    overwrite(harness, key)

    harness.restart()
    harness.serve(10, alias="other")

    assert counted(harness, "other") == (40, 40)
    assert (phases(harness), harness.events()) == (["rolled_back", "running"], ["started", "rolled_back"])


@pytest.mark.parametrize("key", [keys.STATES, keys.EVIDENCE])
def test_with_nothing_left_of_a_rollout_its_baseline_serves_and_another_can_start(real_harness, key):
    real_harness.command("pin", version="support-v3", reason="outage")
    real_harness.start()
    overwrite(real_harness, key)

    real_harness.restart()
    real_harness.step()

    assert (real_harness.route().baseline.name, real_harness.route().weight) == ("support-v3", 0)
    if key == keys.STATES:
        assert real_harness.command("rollback").ok
    real_harness.start()


def test_a_second_value_does_not_replace_the_first(real_harness):
    for _ in range(2):
        overwrite(real_harness, keys.ROUTES)
        real_harness.restart()

    assert len(real_harness.store.redis.call("KEYS", keys.moved(keys.ROUTES) + "*")) == 2


@pytest.mark.parametrize("key", LEFT_ALONE)
def test_a_key_that_holds_a_restriction_is_left_to_a_person_and_rollouts_go_on(real_harness, key):
    harness = two_rollouts(real_harness)
    overwrite(harness, key)

    harness.restart()
    harness.serve(200, errors=1.0)

    assert phases(harness) == ["rolled_back", "running"]
    assert f"the key {key!r} holds a set" in faults(harness.store)


def without_controller(harness, key):
    harness.store.redis.call("DEL", keys.LEADER)
    overwrite(harness, key)
    return harness.store


@pytest.mark.parametrize("key", sorted(set(keys.every_key(["support"])) - {keys.STATES, keys.LEADER}))
def test_a_person_can_pause_and_roll_back_with_no_controller(real_harness, key):
    real_harness.start()
    store = without_controller(real_harness, key)

    assert steer(store, ON_CALL, Action.PAUSE, "support").ok
    assert steer(store, ON_CALL, Action.ROLLBACK, "support").ok
    assert real_harness.store.route("support").candidate is None


# A pin needs the workers' reports, to know that they have the model.
@pytest.mark.parametrize("key", sorted(set(keys.every_key(["support"])) - {keys.WORKERS, keys.CATALOGS}))
def test_a_person_can_pin_with_no_controller(real_harness, monkeypatch, key):
    monkeypatch.setattr("litecanary.services.rollouts.EMERGENCY_REPLY_SECONDS", 0.01)
    real_harness.command("pin", version="support-v3", reason="outage")
    before = real_harness.route()

    assert pin(without_controller(real_harness, key), ON_CALL, "support", "support-v2", "outage").ok
    route = real_harness.store.route("support")
    assert (route.baseline.name, before.revision in route.lineage) == ("support-v2", True)
