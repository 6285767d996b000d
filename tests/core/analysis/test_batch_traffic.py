"""The stage at 100% must see requests, and where they come in batches, a whole one."""

import numpy as np
import pytest

from litecanary import Canary, Outcomes, Policy
from tests.support.canary_traffic import Drive


def hourly_batches(seed, limit=600, dead_at_full=False, hours=24):
    """600 requests in one minute of each hour. The candidate fails those over its `limit` in a batch."""
    random, canary = np.random.default_rng(seed), Canary(Policy(), 0)
    for hour in range(hours):
        served = 0
        for second in range(hour * 3600, hour * 3600 + 60, 2):
            candidate = random.random(20) < canary.weight
            failed = (served + candidate.cumsum() > limit) | (dead_at_full and canary.weight == 1)
            served += candidate.sum()
            canary.observe(Outcomes(second + np.arange(20) / 10, candidate, candidate & failed))
            canary.decide(second + 2)
        for second in range(hour * 3600 + 120, hour * 3600 + 3601, 60):
            canary.decide(second)
    return canary


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("fault", [{"dead_at_full": True}, {"limit": 450}], ids=["dead", "rate-limited"])
def test_a_candidate_that_cannot_carry_a_whole_batch_is_rolled_back(fault, seed):
    canary = hourly_batches(seed, **fault)

    assert (canary.phase, canary.stage) == ("rolled_back", 3)


@pytest.mark.parametrize("seed", range(4))
def test_a_healthy_one_is_promoted(seed):
    assert hourly_batches(seed, hours=10).phase == "promoted"


def test_the_last_stage_waits_for_its_requests_and_is_held_without_them():
    drive = Drive(min_stage_time=300).to_stage(3).send(20)

    drive.wait(3600)
    assert "This stage needs 50 candidate requests, and has had 20" in drive.canary.reason

    drive.wait(72 * 3600)
    assert (drive.canary.phase, drive.canary.weight) == ("held", 0.05)


def test_the_end_of_a_batch_is_not_enough():
    drive = Drive(min_stage_time=300)
    drive.wait(3600)
    drive.to_stage(3).send(200).wait(3600)
    assert "Waiting for the next batch" in drive.canary.reason

    assert drive.send(600).canary.phase == "running"
    drive.wait(240)
    assert drive.canary.phase == "promoted"


def test_requests_that_are_further_apart_than_the_stage_time_end_the_stage():
    drive = Drive(min_stage_time=300).to_stage(3)

    for number in range(1, 53):
        drive.canary.observe(Outcomes([drive.now + 600 * number], [True], [False]))
        drive.canary.decide(drive.now + 600 * number + 1)

    assert drive.canary.phase == "promoted"
