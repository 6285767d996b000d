"""The ceiling counts only failures that the baseline does not share."""

import numpy as np
import pytest

from litecanary import Canary, Outcomes, Policy
from litecanary.analysis.observations import Pairs
from tests.support.canary_traffic import Drive

SHARED, OWN = {"shared_failure": (1, 1)}, {"shared_failure": (0, 0)}


def at_full_traffic(**traffic):
    return Drive(min_stage_time=300).to_stage(3, **traffic)


@pytest.mark.parametrize("flag", [{}, SHARED], ids=["no rescues", "rescues fail too"])
@pytest.mark.parametrize("share", [0.12, 0.3])
def test_requests_that_any_model_rejects_do_not_stop_an_identical_candidate(share, flag):
    assert (
        Drive(min_stage_time=300).run(150_000, errors=(share, share), count=1000, **flag).phase == "promoted"
    )


def test_an_identical_candidate_on_an_unreliable_provider_is_promoted():
    drive = Drive(min_stage_time=300)

    canary = drive.run(
        150_000, errors=(0.2, 0.2), count=1000, shared_failure=lambda arm: drive.chance(len(arm), 0.2)
    )

    assert canary.phase == "promoted"


def test_a_candidate_that_fails_less_than_the_baseline_is_promoted():
    assert Drive(min_stage_time=300).run(errors=(0.4, 0.2)).phase == "promoted"


@pytest.mark.parametrize("before", [0, 100, 2000])
@pytest.mark.parametrize("burst", [30, 100])
def test_a_burst_that_the_baseline_fails_too_does_not_roll_back_at_full_traffic(before, burst):
    drive = at_full_traffic().send(before).send(burst, errors=(1, 1), **SHARED)

    assert drive.run().phase == "promoted"


def test_nothing_moves_while_the_provider_of_both_is_down_at_full_traffic():
    drive = at_full_traffic().send(1000)

    for _ in range(60):
        assert drive.send(100, errors=(1, 1), **SHARED).canary.phase == "running"
    assert "both versions are failing" in drive.canary.reason

    assert drive.send(1000).canary.phase == "running"
    assert drive.run().phase == "promoted"


def test_failures_that_the_baseline_answers_roll_back_at_full_traffic():
    canary = at_full_traffic().send(30, errors=(1, 1), **OWN).canary

    assert canary.phase == "rolled_back"
    assert "over the ceiling" in canary.reason
    assert " vs " not in canary.reason  # the comparison ended before these calls
    assert canary.checks[0].line() == "errors   100.0%   100.0%   limit 10.0%   BLOCK"


@pytest.mark.parametrize("rescues", [True, False])
def test_bad_requests_do_not_hide_the_candidates_own_failures(rescues):
    drive = at_full_traffic(most=100_000, errors=(0.12, 0.12))
    flag = {"shared_failure": lambda arm: drive.chance(len(arm), 12 / 27)} if rescues else {}

    canary = drive.run(errors=(0, 0.27), **flag)

    assert canary.phase == "rolled_back"
    assert "over the ceiling of 10%" in canary.reason


def test_no_stage_advances_over_the_ceiling_whatever_the_margin():
    canary = Drive(checks={"errors": {"margin": 0.4}}).run(10_000, errors=(0.05, 0.25))

    assert (canary.phase, canary.stage) == ("running", 0)
    assert "over the ceiling of 10%" in canary.reason


def test_copies_that_both_versions_fail_do_not_hold_the_shadow_stage():
    canary = Canary(Policy.parse({"min_stage_time": 0, "shadow": {}}), 0)
    rejected = np.arange(1000) % 5 == 0

    canary.observe(Pairs(np.arange(1000), np.column_stack((rejected, rejected))))
    canary.decide(1000)

    assert canary.weight == 0.05


def test_a_candidate_that_fails_only_the_long_calls_is_rolled_back_though_they_end_last():
    random, canary, flying = np.random.default_rng(0), Canary(Policy(), 0), np.zeros((4, 0))
    for now in range(10, 1500, 10):
        candidate, long = random.random((2, 100)) < [[canary.weight], [0.04]]
        started = now - 10 + np.arange(100) / 10
        flying = np.hstack((flying, [started, candidate, candidate & long, np.where(long, 90, 0.5)]))
        ended = flying[0] + flying[3] <= now
        canary.observe(Outcomes(*flying[:, ended]))
        canary.decide(now)
        flying = flying[:, ~ended]

    assert canary.phase == "rolled_back"
    assert "errors" in canary.reason


def test_a_lucky_run_of_calls_does_not_promote_a_candidate_that_has_begun_to_fail():
    drive = at_full_traffic().send(2800)
    every_fifth = np.arange(200) % 5 == 0
    every_fifth[-50:] = False

    drive.canary.observe(Outcomes(drive.now + np.arange(200) / 10, [True] * 200, every_fifth))
    drive.wait(20)

    assert (drive.canary.phase, drive.canary.obstacle) == ("running", "over_ceiling")
