import math

import numpy as np
import pytest

from litecanary.analysis.observations import Pairs
from tests.support.canary_traffic import Drive

JUDGE = {"model": "judge", "rubric": "Is it right?"}


def shadow(drive, failed=(0, 0), refused=(0, 0), score=(math.nan, math.nan), most=2000):
    """Sends copies until the shadow stage is over."""
    for _ in range(most // 10):
        if drive.canary.stage != -1 or drive.canary.phase != "running":
            break
        draws = drive.random.random((3, 10, 1))
        scores = np.where(np.isnan(score), math.nan, draws[2] < score)
        slow_and_expensive = np.tile([1.0, 9.0], (10, 1))
        started = drive.now + np.arange(10)
        drive.canary.observe(
            Pairs(started, draws[0] < failed, draws[1] < refused, scores, *[slow_and_expensive] * 2)
        )
        drive.wait(10)
    return drive.canary


@pytest.mark.parametrize("fault", [{"failed": (0, 1)}, {"refused": (0, 0.5)}, {"score": (0.9, 0.3)}])
def test_a_broken_candidate_is_stopped_with_no_user_exposed(fault):
    canary = shadow(Drive(shadow={}, judge=JUDGE), **{"score": (0.9, 0.9), **fault})

    assert (canary.phase, canary.stage, canary.requests["candidate"]) == ("rolled_back", -1, 0)
    assert "in the shadow stage" in canary.reason


def test_latency_and_cost_are_only_reported():
    drive = Drive(shadow={})
    shadow(drive, most=20)

    assert (drive.canary.weight, drive.check("cost").estimate, drive.check("cost").enforced) == (0, 8, False)
    assert shadow(drive).weight == 0.05


def test_the_shadow_stage_settles_what_it_passed_and_its_pairs_are_no_live_evidence():
    drive = Drive(shadow={}).send(500)
    shadow(drive)

    drive.canary.observe(Pairs(np.zeros(100), np.tile([0, 1], (100, 1))))
    drive.wait(1)

    assert (drive.canary.phase, drive.canary.stage) == ("running", 0)
    assert (drive.check("errors").verdict, drive.check("errors").estimate) == ("PASS", None)
    assert drive.check("errors").detail.startswith("settled on pairs")
    assert drive.run().phase == "promoted"


@pytest.mark.parametrize("score", [(math.nan, math.nan), (0.9, math.nan)])
def test_a_silent_judge_keeps_the_candidate_in_the_shadow_even_when_held(score):
    drive = Drive(shadow={}, judge=JUDGE, max_duration=500)

    canary = shadow(drive, score=score)

    assert (canary.phase, canary.weight) == ("held", 0)
    assert "the judge has scored no answers" in canary.reason
    canary.resume(drive.now)
    assert canary.weight == 0
    assert shadow(drive, score=(0.9, 0.9)).weight == 0.05


def test_an_outage_of_both_decides_nothing():
    drive = Drive(shadow={})

    canary = shadow(drive, failed=(1, 1), most=300)

    assert (canary.phase, canary.stage) == ("running", -1)
    assert shadow(drive).stage == 0


def test_a_fix_for_a_failing_baseline_leaves_the_shadow():
    assert shadow(Drive(shadow={}, judge=JUDGE), failed=(1, 0)).stage == 0
