"""A real gateway and real controllers, while Redis is frozen, down or has lost data."""

import shutil
import time
from statistics import median

import pytest

from litecanary.models.route import HEARTBEAT_SECONDS
from litecanary.store import keys
from litecanary.store.connection import TIMEOUT_SECONDS
from tests.support.servers import eventually

pytestmark = pytest.mark.slow


def shorten_heartbeat(system, seconds):
    """Returns once the gateway has read it."""
    redis = system.store.redis

    def reads():
        redis.call("EXPIRE", keys.HEARTBEAT, seconds)
        return redis.call("INFO", "commandstats")["cmdstat_pttl"]["calls"]

    for controller in system.controllers:
        controller.freeze()
    before = reads()
    eventually(lambda: reads() >= before + 3)


def freeze_redis(system, alias, seconds, lapse):
    """Freezes Redis under a live rollout whose heartbeat has `lapse` seconds left."""
    application = system.start(alias)
    with application.busy():
        eventually(lambda: len(application.answers) >= 10 * lapse, 60)
        if lapse < HEARTBEAT_SECONDS:
            shorten_heartbeat(system, lapse)
        system.redis.freeze()
        frozen_at = time.monotonic()
        time.sleep(seconds)
        during = [answer for answer in application.answers if answer.at > frozen_at]
        system.heal()
        woken_at = time.monotonic()
        eventually(lambda: any(a.at > woken_at and a.version == "good" for a in application.answers))
    eventually(lambda: system.served(alias) == application.counts())

    before = [answer for answer in application.answers if answer.at < frozen_at]
    last_candidate = max(answer.at for answer in during if answer.version == "good") - frozen_at
    print(f"the candidate's last request came {last_candidate:.1f} s into the freeze")
    for name, answers in (("before", before), ("during", during)):
        waits = [answer.seconds * 1000 for answer in answers]
        print(f"{name}: {len(waits)} requests, median {median(waits):.1f} ms, longest {max(waits):.0f} ms")
    assert application.errors == []
    assert max(answer.seconds for answer in during) < TIMEOUT_SECONDS  # what one call to Redis would cost
    assert last_candidate < lapse + 1 < during[-1].at - frozen_at
    assert system.events(alias) == ["started"]
    return last_candidate


def test_a_frozen_redis_delays_no_request_and_loses_no_outcome(system):
    freeze_redis(system, "frozen", seconds=6, lapse=2)


def test_a_minute_without_redis_sends_all_to_the_baseline_after_30_seconds(system):
    assert freeze_redis(system, "frozen-long", seconds=60, lapse=HEARTBEAT_SECONDS) > HEARTBEAT_SECONDS - 5


def test_a_full_redis_delays_outcomes_and_loses_none(system):
    application = system.start("full")
    system.store.redis.call("CONFIG SET", "maxmemory", 1)
    try:
        application.versions()
        eventually(lambda: "used memory > 'maxmemory'" in system.gateway.log.read_text())
    finally:
        system.store.redis.call("CONFIG SET", "maxmemory", 0)

    eventually(lambda: system.served("full") == application.counts())
    assert application.errors == []


def test_an_emptied_redis_gets_the_promoted_version_back(system):
    application = system.start("emptied")
    system.command("promote", "emptied", reason="fine")
    system.start("emptied", "also-good")

    with application.busy():
        system.redis.kill()
        shutil.rmtree(system.gateway.folder / "appendonlydir")
        system.redis.start()
        eventually(lambda: system.events("emptied"), 30)
        eventually(lambda: not system.store.fleet().behind("emptied", system.store.state("emptied").revision))

    assert application.versions() == {"good"}
    assert application.counts().keys() <= {"good", "also-good"}
    assert application.errors == []
    assert system.events("emptied") == ["recovered"]
    assert eventually(system.leader).metric("litecanary_alias_recovered_timestamp_seconds") > 0


def test_an_older_copy_of_redis_does_not_bring_back_a_reverted_candidate(system, tmp_path):
    application, data = system.start("reverted"), system.gateway.folder / "appendonlydir"
    shutil.copytree(data, tmp_path / "copy")
    system.command("rollback", "reverted")

    with application.busy():
        system.redis.kill()
        shutil.rmtree(data)
        shutil.copytree(tmp_path / "copy", data)
        system.redis.start()
        eventually(lambda: "recovered" in system.events("reverted"), 30)

    assert application.versions() == application.counts().keys() == {"reverted"}
    assert application.errors == []
    assert system.events("reverted") == ["started", "rolled_back", "recovered"]
    assert "Redis lost data" in next(system.store.history("reverted")).reason


def test_a_gateway_restarts_without_redis_from_its_saved_routes(system):
    application = system.start("restarted")
    system.command("promote", "restarted", reason="fine")
    application.versions(10)
    system.gateway.stop()  # at once, so the last outcomes are still in its buffer
    system.redis.kill()

    system.gateway.start(wait_for_reports=False)

    assert application.versions(10) == {"good"}
    system.heal()
    eventually(lambda: system.served("restarted") == {"good": 20})


def test_a_new_gateway_without_redis_serves_the_config_and_says_so_later(system, tmp_path):
    application = system.start("newcomer")
    system.command("promote", "newcomer", reason="fine")
    system.gateway.stop()
    system.redis.kill()
    calls = system.gateway.provider.calls()

    system.gateway.start(wait_for_reports=False, env={"LITECANARY_DATA_DIR": str(tmp_path)})

    assert application.versions(5) == {""}
    assert system.gateway.provider.calls() - calls == {"newcomer": 5}
    system.heal()
    eventually(lambda: eventually(system.leader).metric("litecanary_worker_unrouted_requests") == 5)
    assert application.versions(5) == {"good"}
