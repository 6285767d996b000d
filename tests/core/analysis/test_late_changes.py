"""However much evidence says that the answers were alike, a late change must not be promoted."""

import numpy as np
import pytest

from litecanary import Canary
from litecanary.errors import InputError
from litecanary.models.answers import TRAIT_BITS
from tests.support.canary_traffic import Drive

WORD, FENCE, CHINESE = (TRAIT_BITS[name] for name in ("opens_word", "opens_fence", "Chinese"))


def answers(drive, baseline=0.0, candidate=0.0, changed=WORD | CHINESE):
    def traits(arm):
        return np.where(drive.chance(len(arm), np.where(arm, candidate, baseline)), changed, WORD)

    return {"traits": traits}


def near_promotion(seconds, seed=0, usual=0.0):
    """Paused at 50% to gather good evidence, and then run until so long before its promotion."""
    drive = Drive(seed=seed, min_stage_time=60)
    traffic = answers(drive, usual, usual)
    drive.run(until=lambda canary: canary.weight == 0.5, count=100, **traffic)
    drive.canary.pause(drive.now)
    drive.send(8000, **traffic).canary.resume(drive.now)
    drive.canary.hold(drive.now, "To begin the stage again")
    drive.canary.resume(drive.now)
    drive.run(most=10 * (120 - seconds), count=100, **traffic)
    assert drive.canary.phase == "running"
    return drive


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("seconds", [90, 70, 40])
@pytest.mark.parametrize(("changed", "aspect"), [(WORD | CHINESE, "language"), (FENCE, "format")])
def test_a_late_change_is_held_and_can_be_accepted(changed, aspect, seconds, seed):
    drive = near_promotion(seconds, seed)
    traffic = answers(drive, 0, 0.3, changed)

    assert (drive.run(count=50, **traffic).phase, drive.canary.weight) == ("held", 0)
    assert "of the candidate's latest answers" in drive.canary.reason
    drive.canary = Canary.restore(drive.canary.checkpoint())
    with pytest.raises(InputError, match="accept the change"):
        drive.canary.resume(drive.now)
    assert drive.canary.accept(drive.now) == [aspect]
    assert drive.run(count=100, **traffic).phase == "promoted"


def test_a_trait_that_the_candidate_loses_late_is_held():
    drive = near_promotion(90, usual=0.5)
    assert drive.run(count=50, **answers(drive, 0.5, 0)).phase == "held"


@pytest.mark.parametrize("seconds", [90, 60, 40])
def test_a_shift_in_the_traffic_is_no_change(seconds):
    drive = near_promotion(seconds, usual=0.1)
    assert drive.run(count=50, **answers(drive, 0.8, 0.8)).phase == "promoted"
