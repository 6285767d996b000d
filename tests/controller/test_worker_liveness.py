"""A worker is alive by Redis's clock, whatever its own or the reader's says."""

import time
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from litecanary.services.doctor import examine
from litecanary.store import keys


@contextmanager
def clock_off_by(seconds):
    with patch("time.time", lambda true_time=time.time: true_time() + seconds):
        yield


@pytest.mark.parametrize("seconds", [-15, -3600, 3600])
def test_a_worker_with_a_wrong_clock_is_seen_and_kept(real_harness, seconds):
    with clock_off_by(seconds):
        real_harness.worker.report()
    started = real_harness.queue("start", candidate="support-v2")

    real_harness.step()

    assert real_harness.reply(started).ok
    assert [worker.id for worker in real_harness.store.fleet().workers] == ["worker"]
    assert real_harness.store.redis.call("HEXISTS", keys.WORKERS, "worker")


def test_a_reader_with_a_wrong_clock_sees_the_workers(real_harness):
    with clock_off_by(60):
        assert len(real_harness.store.fleet().workers) == 1


def test_a_dead_worker_whose_clock_ran_ahead_is_gone(real_harness):
    with clock_off_by(3600):
        real_harness.worker.report(reported_at=time.time() - 11)

    assert not real_harness.store.fleet().workers


def test_doctor_names_a_worker_with_a_wrong_clock(real_harness):
    with clock_off_by(-15):
        real_harness.worker.report(id="slow-pod")

    (finding,) = [one for one in examine(real_harness.store) if one.topic == "clock"]
    assert "the clock of slow-pod differs" in finding.text


def test_a_controller_whose_clock_runs_ahead_takes_no_command_for_stale(real_harness):
    with clock_off_by(3600):
        real_harness.restart()
        real_harness.start()
