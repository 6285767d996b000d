"""A Redis that refuses commands, holds something else under our keys, or cannot take writes."""

import json
import time

import pytest
from structlog.testing import capture_logs

from litecanary.analysis.canary import Canary
from litecanary.common.durations import HOUR
from litecanary.errors import InputError, StoreError
from litecanary.models.actor import Actor
from litecanary.models.command import Action
from litecanary.models.events import CallRow
from litecanary.services.doctor import examine
from litecanary.services.rollouts import steer
from litecanary.services.status import overview
from litecanary.store import keys
from tests.support.controller_harness import ControllerHarness, entry
from tests.support.servers import eventually, redis_server

SLOW = json.dumps({"min_stage_time": "1h", "stages": [50, 100]})


@pytest.fixture
def no_renaming(real_harness):
    """Redis refuses the command that moves a value aside, as under the roles of release 0.1.0."""
    real_harness.store.redis.call("ACL SETUSER", "default", "-renamenx")
    yield
    real_harness.store.redis.call("ACL SETUSER", "default", "+renamenx")


def faults(store):
    return "\n".join(finding.text for finding in examine(store) if finding.level == "fault")


def start_two(harness):
    harness.worker.models["other"] = entry("other")
    for alias in ("support", "other"):
        assert harness.command("start", alias=alias, candidate="support-v2", policy=SLOW).ok


def counted(harness, alias):
    state = harness.store.state(alias)
    return sum(state.served.values()), sum(state.rollout.requests.values())


def overwrite(harness, key):
    """Returns what puts the key back."""
    redis, kept = harness.store.redis, harness.store.redis.call("DUMP", key, NEVER_DECODE=[])
    redis.call("DEL", key)
    redis.call("SADD", key, "not ours")
    return lambda: redis.call("RESTORE", key, 0, kept, "REPLACE") if kept else redis.call("DEL", key)


@pytest.mark.parametrize(
    "options",
    [
        ("--rename-command", "INFO", ""),
        ("--user", "default", "on", "nopass", "~*", "+@all", "-info", "-time"),
    ],
)
def test_a_rollout_runs_where_info_is_refused(tmp_path, options):
    with redis_server(tmp_path, *options) as redis:
        harness = ControllerHarness(redis.url)
        harness.start()
        assert harness.serve_until(lambda rollout: not rollout.phase.live, errors=1.0).phase == "rolled_back"


def test_a_command_that_redis_refuses_blocks_none_behind_it(real_harness):
    real_harness.start()
    overwrite(real_harness, keys.records("support-v3"))
    first = real_harness.queue("start", alias="support-v3", candidate="support-v2")
    second = real_harness.queue("rollback")

    real_harness.step()

    assert keys.records("support-v3") in real_harness.reply(first).message
    assert (real_harness.reply(first).ok, real_harness.reply(second).ok) == (False, True)


@pytest.mark.parametrize(
    "key",
    [
        *(keys.failures("support"), keys.history("support"), keys.NOTICES, keys.TIMELINES),
        *(keys.REPLIES, keys.COMMANDS, keys.WORKERS, keys.CATALOGS),
    ],
)
def test_rollouts_go_on_beside_a_key_of_the_wrong_type(real_harness, no_renaming, key):
    start_two(real_harness)
    overwrite(real_harness, key)

    with capture_logs() as logs:
        real_harness.restart()
        real_harness.worker.serve(30, alias="other", started=real_harness.now())
        real_harness.serve(200, errors=1.0)
        real_harness.step()

    assert (counted(real_harness, "support"), counted(real_harness, "other")) == ((200, 200), (30, 30))
    assert [real_harness.store.state(one).rollout.phase for one in ("support", "other")] == [
        "rolled_back",
        "running",
    ]
    assert key in str(logs)
    assert f"the key {key!r} holds a set" in faults(real_harness.store)


@pytest.mark.parametrize("key", [keys.COMMANDS, keys.REPLIES, keys.WORKERS, keys.history("support")])
def test_a_person_can_roll_back_beside_a_key_of_the_wrong_type(real_harness, key):
    real_harness.start()
    overwrite(real_harness, key)

    assert steer(real_harness.store, Actor("on-call", True), Action.ROLLBACK, "support").ok
    assert real_harness.route().candidate is None


def test_status_survives_records_of_the_wrong_type(real_harness):
    real_harness.command("pin", version="support-v3", reason="outage")
    overwrite(real_harness, keys.records("support"))

    assert overview(real_harness.store)[0].state.baseline.name == "support-v3"


def test_history_is_written_once_its_key_is_repaired(real_harness):
    real_harness.start()
    repair = overwrite(real_harness, keys.history("support"))
    real_harness.command("pause")
    real_harness.command("rollback")

    repair()
    real_harness.step()
    real_harness.step()

    assert real_harness.events() == ["started", "paused", "rolled_back"]


def test_feedback_counts_once_beside_a_key_of_the_wrong_type(real_harness):
    start_two(real_harness)
    (row,) = real_harness.serve(1)
    overwrite(real_harness, keys.labels(int(row.started // HOUR)))

    for _ in range(3):
        real_harness.worker.emit(feedback=[real_harness.worker.label(row, 1.0, request_id="same")])
        real_harness.step()

    assert sum(len(delta.feedback) for delta in real_harness.deltas) == 1


@pytest.mark.parametrize("key", [keys.STATES, keys.EVIDENCE, keys.ROUTES, keys.CHANGES, keys.CURSOR])
def test_nothing_is_written_while_an_essential_key_cannot_be_taken_back(real_harness, no_renaming, key):
    start_two(real_harness)
    real_harness.worker.serve(30, alias="other", started=real_harness.now())
    real_harness.queue("rollback")
    repair = overwrite(real_harness, key)

    with pytest.raises(StoreError, match=f"{key}' holds a set"):
        real_harness.step()

    assert key in faults(real_harness.store)
    repair()
    real_harness.restart()
    real_harness.step()
    assert counted(real_harness, "other") == (30, 30)
    assert real_harness.events() == ["started", "rolled_back"]


def test_a_reply_that_cannot_be_appended_does_not_cut_the_commit(real_harness):
    real_harness.start()
    real_harness.store.redis.call(
        "XADD", keys.REPLIES, f"{int(time.time() + 3600) * 1000}-0", "stray", "entry"
    )
    real_harness.queue("pause")

    real_harness.serve(30)
    real_harness.restart()
    real_harness.step()

    assert (counted(real_harness, "support"), real_harness.events()) == ((30, 30), ["started", "paused"])


def damage_state(harness, damage):
    sound = harness.store.redis.call("HGET", keys.STATES, "support")
    harness.store.redis.call("HSET", keys.STATES, "support", damage(sound))
    harness.restart()
    harness.step()
    return sound


@pytest.mark.parametrize(
    "damage",
    [
        lambda sound: b"\xff" + sound,
        lambda sound: sound.replace(b'"format":1', b'"format":2', 1),
        lambda sound: sound.replace(b'"stages":[', b'"stages":["many",'),
    ],
    ids=["garbage", "a later format", "a broken policy"],
)
def test_an_unreadable_alias_gets_its_baseline_and_the_others_go_on(real_harness, damage):
    start_two(real_harness)
    sound = damage_state(real_harness, damage)
    real_harness.serve(30, alias="other")

    assert (real_harness.route().weight, real_harness.events()) == (0, ["started", "held"])
    assert counted(real_harness, "other") == (30, 30)
    assert "the state of support cannot be read" in faults(real_harness.store)
    assert "cannot be read" in overview(real_harness.store)[1].notes[0]
    assert "litecanary rollback support" in real_harness.command("resume").message

    real_harness.store.redis.call("HSET", keys.STATES, "support", sound)
    real_harness.restart()
    real_harness.step()
    assert real_harness.route().weight == 0.5


@pytest.mark.parametrize("is_missing", [False, True])
def test_a_rollback_replaces_an_unreadable_state_and_keeps_the_baseline(real_harness, is_missing):
    real_harness.command("pin", version="support-v3", reason="outage")
    real_harness.start()
    if is_missing:
        real_harness.store.redis.call("HDEL", keys.STATES, "support")
        real_harness.restart()
    else:
        damage_state(real_harness, lambda sound: b"garbage")

    reply = real_harness.command("rollback")

    assert reply.ok and "the gateways serve support-v3" in reply.message
    assert (real_harness.route().baseline.name, real_harness.route().candidate) == ("support-v3", None)
    real_harness.start()


@pytest.mark.parametrize("trigger", ["hold", "cap"])
def test_a_canary_that_raises_ends_only_its_own_rollout(real_harness, monkeypatch, trigger):
    real_harness.worker.models["other"] = entry("other")
    real_harness.start(shadow={}, background={"max_calls": 1})
    assert real_harness.command("start", alias="other", candidate="support-v3").ok
    sound = Canary.time_left
    monkeypatch.setattr(
        Canary, "time_left", lambda self, now: 1 / 0 if self.policy.shadow else sound(self, now)
    )

    if trigger == "hold":
        real_harness.worker.models["support-v2"] = entry("edited")
        real_harness.worker.report()
    else:
        real_harness.worker.emit(calls=[CallRow("support", real_harness.route().rollout, "shadow", "done")])
    real_harness.step()

    assert (real_harness.route().candidate, real_harness.state().rollout.phase) == (None, "rolled_back")
    assert real_harness.store.state("other").rollout.phase == "running"


def test_an_evicted_lease_is_named_as_the_cause(tmp_path):
    with redis_server(tmp_path, "--maxmemory-policy", "volatile-lru") as redis:
        harness = ControllerHarness(redis.url)
        harness.start()
        harness.store.redis.call("CONFIG SET", "maxmemory", 1)
        eventually(lambda: not harness.store.has_leader())

        cause = "Redis is full, and under volatile-lru it evicts the lease"
        assert cause in faults(harness.store)
        assert cause in str(overview(harness.store)[0].notes)
        with pytest.raises(InputError, match=cause):
            steer(harness.store, Actor("on-call", True), Action.RESUME, "support")
        assert steer(harness.store, Actor("on-call", True), Action.ROLLBACK, "support").ok


def test_a_disk_that_takes_no_writes_is_named_as_the_cause(tmp_path):
    with redis_server(tmp_path, "--save", "3600 1") as redis:
        harness = ControllerHarness(redis.url)
        harness.start()
        (tmp_path / "dump.rdb").mkdir()  # a snapshot cannot take a folder's place
        harness.store.redis.call("BGSAVE")
        eventually(lambda: harness.store.info()["rdb_last_bgsave_status"] == "err")

        with pytest.raises(StoreError, match=r"cannot write to its disk.*stop-writes-on-bgsave-error no"):
            steer(harness.store, Actor("on-call", True), Action.ROLLBACK, "support")
        assert "free or repair the disk" in faults(harness.store)

        harness.store.redis.call("CONFIG SET", "stop-writes-on-bgsave-error", "no", "save", "")
        assert steer(harness.store, Actor("on-call", True), Action.ROLLBACK, "support").ok
