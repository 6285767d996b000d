"""Signals, the judge, slices and sessions."""

import numpy as np
import pytest

from litecanary import Feedback, Outcomes
from tests.support.canary_traffic import Drive

JUDGE = {"model": "judge", "rubric": "Is it right?", "margin": 0.05}
EQUAL = (0.8, 0.8)


@pytest.mark.parametrize("how", [{"labelled": True}, {"checks": {"quality": {"required": True}}}])
def test_expected_labels_that_never_come_are_never_a_pass(how):
    canary = Drive(**how).run(10_000)

    assert (canary.phase, canary.stage) == ("running", 0)
    assert "quality; no data" in canary.reason


def test_promotion_waits_for_labels_once_they_reach_one_percent():
    scarce, enough = Drive(), Drive()

    scarce.run(10_000, labels={"quality": EQUAL}, coverage=(0.002, 0.002))
    enough.run(10_000, labels={"quality": EQUAL}, coverage=(0.03, 0.03))

    assert scarce.canary.phase == "promoted"
    assert "quality not measured" in scarce.canary.reason
    assert not scarce.check("quality").enforced
    assert enough.canary.phase == "running"
    assert "not measured" not in enough.canary.reason


def test_labels_too_scarce_to_wait_for_can_still_block():
    drive = Drive(stages=[50, 100], min_stage_time="1h")

    assert drive.run(labels={"quality": (0.9, 0.1)}, coverage=(0.005, 0.005)).phase == "rolled_back"


def test_nothing_passes_before_the_first_labels_are_due():
    drive = Drive(feedback_delay="10m")

    assert drive.run(6000).stage == 0
    assert "whether labels come" in drive.canary.reason
    assert drive.run().phase == "promoted"


def test_an_observed_delay_holds_a_pass_back_until_it_is_over():
    drive = Drive(stages=[50, 100], min_stage_time=1000, checks={"quality": {"margin": 0.1}})
    drive.send(10, labels={"quality": EQUAL})
    drive.wait(600)
    drive.canary.observe(Feedback([0.5], [False], [0]))

    drive.send(4000, labels={"quality": (1, 1)})
    assert drive.canary.stage == 0

    drive.wait(1400)
    assert drive.canary.stage == 1


def test_each_signal_has_its_own_margin():
    checks = {"signals": {"resolved": {"margin": 0.3}, "polite": {"margin": 0.05}}}

    lenient = Drive(checks=checks).run(labels={"resolved": (0.8, 0.7)})
    strict = Drive(checks=checks).run(labels={"resolved": EQUAL, "polite": (0.8, 0.65)})

    assert lenient.phase == "promoted"
    assert strict.phase == "rolled_back"
    assert "polite" in strict.reason


@pytest.mark.parametrize(("gap", "phase"), [(0, "promoted"), (-0.04, "rolled_back")])
def test_graded_scores_with_little_spread_are_decided_quickly(gap, phase):
    drive = Drive()
    while drive.canary.phase == "running":
        started, arm = drive.now + np.arange(100) / 10, drive.chance(100, drive.canary.weight)
        drive.canary.observe(Outcomes(started, arm, np.zeros(100)))
        drive.canary.observe(Feedback(started, arm, drive.random.normal(0.7 + gap * arm, 0.05)))
        drive.wait(10)

    assert drive.canary.phase == phase
    assert sum(drive.canary.requests.values()) < 4000


def test_complaints_alone_are_compared_per_request():
    drive = Drive()

    canary = drive.run(labels={"quality": (0, 0)}, coverage=(0.03, 0.09))

    assert canary.phase == "rolled_back"
    assert "complaints per request" in canary.reason
    assert (drive.check("quality").scale, drive.check("quality").limit) == ("relative", 0.5)


def test_a_share_of_complaints_is_never_shown_above_all_requests():
    drive, shown = Drive(stages=[50, 100], min_stage_time=10_000), []

    for _ in range(50):
        drive.send(20, labels={"quality": (0, 0)}, coverage=(0.9, 1))
        shown.append(drive.check("quality").candidate)

    assert max(shown) == 1


def test_a_candidate_that_answers_more_often_may_draw_more_complaints():
    canary = Drive().run(errors=(0.7, 0), labels={"quality": (0, 0)}, coverage=(0.05, 0.05))

    assert canary.phase == "promoted"


def test_a_judge_with_no_scores_holds_promotion_and_says_so():
    canary = Drive(judge=JUDGE).run(10_000)

    assert canary.stage == 0
    assert "the judge has scored no answers" in canary.reason


def test_a_judge_that_favours_the_small_arm_and_is_harsh_is_not_read_as_complaints():
    drive = Drive(judge=JUDGE, stages=[5, 100])

    assert drive.run(labels={"judge": (0.02, 0.02)}, coverage=(0.05, 1)).phase == "promoted"
    assert "not measured" not in drive.canary.reason


@pytest.mark.parametrize(
    ("coverage", "said"),
    [((0, 0), "labels have stopped"), ((1, 0), "answers of the candidate"), ((1, 0.1), "of the candidate's")],
)
def test_old_labels_do_not_carry_a_stage_once_new_ones_fail(coverage, said):
    drive = Drive(judge={**JUDGE, "margin": 0.1}, stages=[50, 100], min_stage_time=1000)
    drive.send(2000, labels={"judge": EQUAL})
    assert drive.check("judge").verdict == "PASS"

    canary = drive.run(12_000, labels={"judge": EQUAL}, coverage=coverage)

    assert (canary.phase, canary.stage) == ("running", 0)
    assert said in canary.reason


def test_a_slice_that_fails_is_named():
    drive = Drive(checks={"errors": {"margin": 0.1}, "slices": {"names": ["de", "en"]}}, min_stage_time=600)
    while drive.canary.phase == "running":
        arm, german = drive.chance(500, drive.canary.weight), drive.chance(500, 0.07)
        failed = arm & german & drive.chance(500, 0.5)
        names = np.where(german, "de", np.where(drive.chance(500, 0.5), "en", "unlisted"))
        drive.canary.observe(Outcomes(drive.now + np.arange(500) / 10, arm, failed, slice=names))
        drive.wait(50)

    assert "slice de" in drive.canary.reason
    assert "errors in this slice" in drive.canary.reason
    assert (drive.check("slice de").verdict, drive.check("slice en").verdict) == ("BLOCK", "PASS")


def test_a_listed_slice_with_no_requests_is_never_a_pass():
    checks = {"slices": {"names": ["de", "en"]}}

    unnamed = Drive(checks=checks).run()
    one_sided = Drive(checks=checks).run(8000, slice=("en", "en"))

    assert unnamed.phase == "promoted"
    assert one_sided.stage == 0
    assert "slice de" in one_sided.reason


def send_sessions(drive, units, failed):
    draws = np.random.default_rng(1).random(units.max() + 1)
    started = drive.now + np.arange(len(units)) / 1000
    drive.canary.observe(Outcomes(started, draws[units] < drive.canary.weight, failed, unit=units))
    drive.wait(len(units) / 1000)


def test_a_session_is_one_observation_with_the_mean_of_its_requests():
    drive = Drive(stages=[50, 100], min_stage_time="1h")
    units = np.repeat(np.arange(1, 201), 10)

    send_sessions(drive, units, np.arange(2000) % 10 == 0)

    errors = drive.check("errors")
    assert sum(errors.counts.values()) == 200
    assert (errors.baseline, errors.candidate) == pytest.approx((0.1, 0.1))


def test_sessions_beyond_the_table_are_not_counted_twice():
    drive = Drive(stages=[50, 100], min_stage_time="1h")

    for _ in range(3):
        send_sessions(drive, np.arange(1, 10_001), np.zeros(10_000))

    assert 9_700 < sum(drive.check("errors").counts.values()) <= 10_000


def test_a_fixed_set_of_users_can_still_prove_each_stage():
    drive = Drive(sticky="user")
    for _ in range(40):
        send_sessions(drive, drive.random.integers(1, 2001, 1000), np.zeros(1000))

    assert drive.canary.phase == "promoted"
    assert sum(drive.check("errors").counts.values()) <= 2000


def test_without_stickiness_every_request_counts():
    drive = Drive(sticky="none").send(200, unit=(7, 7))

    assert sum(drive.check("errors").counts.values()) == 200


def test_a_busy_session_without_labels_does_not_make_its_version_look_neglected():
    drive = Drive(checks={"quality": {"margin": 0.1}})
    while drive.canary.phase == "running" and drive.now < 1000:
        drive.canary.observe(Outcomes(drive.now + np.arange(250) / 5, [1] * 250, [0] * 250, unit=[7] * 250))
        drive.send(500, labels={"quality": EQUAL})

    assert drive.canary.phase == "promoted"
