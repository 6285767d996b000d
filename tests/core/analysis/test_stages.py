"""The rules of a rollout: stages, clocks, holds and people's commands."""

import numpy as np
import pytest

from litecanary import Canary, Outcomes, Policy
from litecanary.errors import InputError
from tests.support.canary_traffic import Drive

BROKEN = {"errors": (0, 1)}


def test_with_no_traffic_it_waits_says_so_and_is_held_at_the_deadline():
    canary = Canary(Policy(), now=0)

    canary.decide(72 * 3600 - 1)
    assert (canary.phase, canary.weight, canary.time_left(1e5)) == ("running", 0.05, None)
    assert "This stage needs 50 candidate requests, and has had none yet" in canary.reason
    assert {check.verdict for check in canary.checks} == {"INCONCLUSIVE"}

    canary.decide(72 * 3600)
    assert (canary.phase, canary.weight) == ("held", 0.05)
    assert canary.reason.startswith("Held at the deadline of 72h. At that moment: this stage needs")


def test_every_stage_lasts_its_time_even_the_last():
    drive, entered = Drive(min_stage_time="5m"), {}
    while drive.canary.phase == "running":
        entered.setdefault(drive.canary.weight, drive.now)
        drive.send(500)

    assert entered == {0.05: 0, 0.25: 300, 0.5: 600, 1.0: 900}
    assert (drive.canary.phase, drive.canary.weight, drive.now) == ("promoted", 1, 1200)
    assert "quality not measured" in drive.canary.reason


def test_time_alone_ends_a_stage_that_has_its_evidence():
    drive = Drive(min_stage_time="1h").send(3000)
    assert "the stage lasts 55m more" in drive.canary.reason

    drive.wait(3300)

    assert (drive.canary.weight, drive.canary.stage_requests) == (0.25, {"baseline": 0, "candidate": 0})


def test_each_stage_needs_fresh_requests():
    drive = Drive(min_stage_time="1h").send(20_000)

    drive.wait(3600)
    drive.wait(3600)

    assert drive.canary.stage == 1
    assert "needs 50 candidate requests, and has had none yet" in drive.canary.reason


@pytest.mark.parametrize("interrupt", [Canary.pause, lambda canary, now: canary.hold(now, "Edited")])
def test_a_block_wins_while_paused_or_held(interrupt):
    drive = Drive().to_stage(1)
    interrupt(drive.canary, drive.now)

    drive.send(500, **BROKEN)

    assert (drive.canary.phase, drive.canary.weight) == ("rolled_back", 0)


def test_a_block_wins_as_the_last_stage_ends():
    drive = Drive(min_stage_time=100).to_stage(3)
    drive.send(950)

    drive.send(50, shared_failure=(0, 0), **BROKEN)

    assert drive.canary.phase == "rolled_back"
    assert "over the ceiling of 10%" in drive.canary.reason


def test_so_do_failures_that_nothing_could_rescue():
    drive = Drive(min_stage_time=100).to_stage(3).send(950)

    assert drive.send(50, **BROKEN).canary.weight == 0.5
    assert drive.send(50, **BROKEN).canary.phase == "rolled_back"


def test_errors_just_over_the_ceiling_at_full_traffic_roll_back():
    assert Drive(min_stage_time=300).to_stage(3).run(errors=(0, 0.14)).phase == "rolled_back"


def test_a_pause_keeps_the_weight_and_stops_the_deadline():
    drive = Drive(max_duration=1000).to_stage(1)
    drive.canary.pause(drive.now)

    drive.send(20_000)
    assert (drive.canary.phase, drive.canary.weight) == ("paused", 0.25)

    drive.canary.resume(drive.now)
    assert drive.run().phase == "promoted"


def test_a_hold_drops_to_the_first_weight_and_resume_restores_weight_and_evidence():
    drive = Drive(max_duration=5000).to_stage(2)
    compared = drive.check("errors").counts

    drive.wait(5000)
    assert (drive.canary.phase, drive.canary.weight) == ("held", 0.05)

    drive.canary.resume(drive.now)
    drive.wait(4000)
    assert (drive.canary.phase, drive.canary.weight) == ("running", 0.5)
    assert drive.check("errors").counts == compared


def test_any_number_of_holds_fits_in_the_state():
    drive = Drive(min_stage_time=200).to_stage(2)
    for _ in range(40):
        drive.canary.hold(drive.now, "Edited")
        drive.send(50, unit=lambda arm: drive.random.integers(1, 2**60, len(arm)))
        drive.canary.resume(drive.now)
        drive.send(50)

    assert drive.run().phase == "promoted"


def test_a_marked_stage_waits_for_a_person_with_rollback_armed():
    drive = Drive(approval_before=[50])
    canary = drive.run(8_000)
    assert (canary.weight, canary.awaits_approval) == (0.25, True)
    assert "approve the step to 50%" in canary.reason
    twin = Canary.restore(canary.checkpoint())

    twin.advance(drive.now)
    drive.send(200, **BROKEN)

    assert (twin.weight, twin.awaits_approval) == (0.5, False)
    assert (canary.phase, canary.awaits_approval) == ("rolled_back", False)


def test_an_early_approval_skips_no_evidence():
    drive = Drive(approval_before=[25])

    drive.canary.advance(0)

    assert drive.canary.weight == 0.05
    assert drive.run().phase == "promoted"


def test_a_command_in_the_wrong_phase_is_refused_with_the_cause():
    drive = Drive()
    with pytest.raises(InputError, match="cannot resume: the rollout is running"):
        drive.canary.resume(0)
    with pytest.raises(InputError, match="no stage ahead waits for an approval"):
        drive.canary.advance(0)
    drive.run(**BROKEN)
    for command in (Canary.pause, Canary.resume, Canary.advance):
        with pytest.raises(InputError, match="the rollout is rolled back"):
            command(drive.canary, drive.now)


def test_nothing_moves_during_an_outage_and_its_time_counts_for_nothing():
    drive = Drive(min_stage_time=300, max_duration=1500).to_stage(1).send(2000)

    for _ in range(60):
        drive.send(100, errors=(1, 1))
        assert (drive.canary.phase, drive.canary.stage) == ("running", 1)
    assert "both versions are failing" in drive.canary.reason

    assert drive.send(500).canary.stage == 1
    assert drive.run().phase == "promoted"


def test_an_outage_just_before_full_traffic_does_not_break_the_ceiling():
    drive = Drive(min_stage_time=300).to_stage(2).send(2900).send(300, errors=(1, 1))

    assert drive.run(count=50).phase == "promoted"


def test_a_lost_stretch_cannot_support_promotion_but_can_block():
    good, bad = Drive(min_stage_time=300).send(2900), Drive().send(100)

    good.canary.mark_lost(0, 290)
    good.wait(1000)
    bad.canary.mark_lost(0, 100)
    bad.send(500, **BROKEN)

    assert (good.canary.stage, good.check("errors").verdict) == (0, "INCONCLUSIVE")
    assert good.run().phase == "promoted"
    assert bad.canary.phase == "rolled_back"


def test_unwatched_time_does_not_count_toward_the_last_stage():
    drive = Drive(min_stage_time=300).to_stage(3).send(500)

    drive.canary.mark_lost(drive.now + 50, drive.now + 950)
    drive.wait(1140)
    assert drive.canary.phase == "running"

    drive.wait(11)
    assert drive.canary.phase == "promoted"


@pytest.mark.parametrize("actual", [0.0, 0.02, 0.1, 1.0])
def test_a_split_that_does_not_match_the_weight_holds_the_rollout(actual):
    drive = Drive(min_stage_time=600)

    canary = drive.run(weight=actual)

    assert (canary.phase, canary.stage) == ("held", 0)
    assert "the split is wrong" in canary.reason
    canary.resume(drive.now)
    assert drive.run().phase == "promoted"


def test_requests_assigned_under_the_old_weight_stay_with_it():
    drive = Drive().to_stage(1)
    arm = drive.chance(2000, 0.05)

    drive.canary.observe(Outcomes(np.full(2000, drive.now + 0.01), arm, np.zeros(2000), weight=[0.05] * 2000))
    drive.wait(100)

    assert (drive.canary.phase, drive.canary.stage_requests["baseline"]) == ("running", 0)
    assert drive.check("errors").counts == drive.canary.requests


def test_a_worker_whose_clock_is_a_day_ahead_stalls_nothing():
    drive = Drive()
    drive.canary.observe(Outcomes([86_400], [False], [False]))

    assert drive.run(10_000).phase == "promoted"


def test_the_time_left_is_about_right():
    ratios = []
    for seed in range(8):
        drive = Drive(seed=seed).send(1000, labels={"quality": (0.8, 0.8)})
        began, estimate = drive.now, drive.canary.time_left(drive.now)
        drive.run(count=1000, labels={"quality": (0.8, 0.8)})
        ratios.append((drive.now - began) / estimate)

    assert 0.6 < np.median(ratios) < 1.6


def test_a_promotion_can_be_put_off():
    drive = Drive(stages=[50, 100], min_stage_time=10).to_stage(1).send(50)
    assert drive.canary.phase == "running"

    drive.canary.decide(drive.now + 60, may_promote=False)
    assert drive.canary.phase == "running"
    drive.canary.decide(drive.now + 60)
    assert drive.canary.phase == "promoted"
