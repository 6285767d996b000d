"""A worker dates its rows by the controller's clock, whatever its own says."""

import time

import openai
import pytest

from litecanary.models.grant import GRANT_HEADER, Grant
from litecanary.store import keys
from litecanary_gateway import clock
from litecanary_gateway.sync.route_sync import RouteSync
from tests.controller.test_worker_liveness import clock_off_by
from tests.support.sdk_clients import ask
from tests.support.servers import eventually


@pytest.fixture
def sync(real_harness, monkeypatch, tmp_path):
    monkeypatch.setenv("LITECANARY_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(clock, "_behind", 0.0)
    real_harness.step()
    return RouteSync(real_harness.url, lambda: None)


@pytest.mark.parametrize("seconds", [-15, -3600, 3600])
def test_a_wrong_clock_is_put_right(sync, seconds):
    with clock_off_by(seconds):
        sync._step()
        dated = clock.wall()

    assert dated == pytest.approx(time.time(), abs=clock.TOLERANCE_SECONDS)


def test_the_age_of_the_heartbeat_is_not_taken_for_a_difference(sync, real_harness):
    real_harness.store.redis.call("SET", keys.HEARTBEAT, f"leader at={time.time() - 4}", "EX", 26)

    sync._step()

    assert clock.wall() == pytest.approx(time.time(), abs=0.5)


def test_an_older_controllers_heartbeat_changes_nothing(sync, real_harness):
    real_harness.store.redis.call("SET", keys.HEARTBEAT, "host-12-345678", "EX", 30)

    sync._step()

    assert sync.has_heartbeat("support")
    assert clock.wall() == pytest.approx(time.time(), abs=0.5)


def test_a_real_worker_dates_rows_and_grants_by_the_controllers_time(stack, control):
    def follows(ahead):
        stack.redis.call("SET", keys.HEARTBEAT, f"leader at={time.time() + ahead}", "EX", 30)
        stack.skip(1)  # toward its next reading of that clock
        ask(stack)
        return abs(control.outcome().started - time.time() - ahead) < 60

    def ask_by_grant(expires_in):
        grant = Grant("support", ["support-v2"], None, "tester", time.time() + expires_in)
        headers = {
            "x-litecanary-version": "support-v2",
            GRANT_HEADER: grant.sign(stack.redis.call("GET", keys.SECRET)),
        }
        return ask(stack, key="sk-app", extra_headers=headers)

    control.start()
    try:
        eventually(lambda: follows(3600))
        assert ask_by_grant(3600 + 600).text == "This is support-v2."
        with pytest.raises(openai.PermissionDeniedError, match="expired"):
            ask_by_grant(600)
    finally:
        eventually(lambda: follows(0))
