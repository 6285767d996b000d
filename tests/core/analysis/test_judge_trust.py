import numpy as np
import pytest

from litecanary import Canary
from litecanary.analysis.observations import Pairs
from litecanary.grading.trust import JudgeTrust
from tests.support.canary_traffic import TRUSTED, Drive

JUDGE = {"model": "judge", "rubric": "Is it right?"}
ALL_PASS = {"labels": {"judge": (1, 1)}}


def test_a_judge_supports_a_pass_only_once_it_has_been_tested():
    drive = Drive(judge=JUDGE, trust=JudgeTrust())
    canary = drive.run(most=5000, **ALL_PASS)
    assert (canary.phase, canary.stage) == ("running", 0) and "known-bad" in canary.reason

    canary.observe_judge(JudgeTrust(caught=20))
    drive.canary = Canary.restore(canary.checkpoint())
    assert drive.run(**ALL_PASS).phase == "promoted"


@pytest.mark.parametrize(
    ("trust", "cause"),
    [(JudgeTrust(missed=6), "6 of 6 answers"), (TRUSTED + JudgeTrust(disliked=18), "18 of people's 18")],
)
def test_a_judge_that_fails_holds_the_rollout_and_resuming_does_not_help(trust, cause):
    drive = Drive(judge=JUDGE, trust=trust)
    for _ in range(2):
        canary = drive.run(**ALL_PASS)
        assert canary.phase == "held" and cause in canary.reason
        canary.resume(drive.now)


def test_a_judge_that_is_not_trusted_can_still_block():
    assert Drive(judge=JUDGE, trust=JudgeTrust()).run(labels={"judge": (0.9, 0.2)}).phase == "rolled_back"


def copies(drive, differing, score, sessions=0, most=6000):
    """`score` gives the scores of a number of pairs. Only those that differ get them."""
    for _ in range(most // 100):
        if drive.canary.stage == -1 and drive.canary.phase == "running":
            equal, unit = ~drive.chance(100, differing), 1 + np.arange(100) % sessions if sessions else None
            scores = np.where(equal[:, None], 1.0, score(100))
            started = np.full(100, drive.now)
            drive.canary.observe(Pairs(started, np.zeros((100, 2)), score=scores, equal=equal, unit=unit))
            drive.wait(10)
    return drive.canary


def unlabelled(count):
    return np.full((count, 2), np.nan)


def test_ties_alone_pass_the_shadow_stage_and_settle_quality():
    drive = Drive(shadow={}, judge=JUDGE, trust=JudgeTrust())
    assert copies(drive, 0.002, unlabelled).stage == 0
    assert drive.run(most=3000).phase == "promoted"


def test_ties_do_not_stand_in_for_missing_labels():
    assert copies(Drive(shadow={}, judge=JUDGE), 0.08, unlabelled).stage == -1

    def seldom(count):
        return np.where(drive.chance(count, 0.1)[:, None], (1.0, 0.0), np.nan)

    drive = Drive(shadow={}, judge=JUDGE)
    assert copies(drive, 0.08, seldom).stage == -1


def test_an_untested_judge_does_not_pass_answers_that_differ():
    drive = Drive(shadow={}, judge=JUDGE, trust=JudgeTrust())
    assert copies(drive, 0.08, lambda count: np.ones((count, 2))).stage == -1


def test_the_pairs_of_a_session_are_one_observation():
    drive = Drive(shadow={})
    canary = Canary.restore(copies(drive, 0, unlabelled, sessions=60).checkpoint())
    assert canary.stage == -1 and canary.checks[0].counts["candidate"] == 60
