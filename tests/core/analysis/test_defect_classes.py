"""A defect that the baseline often has must not hide another in the candidate."""

import numpy as np
import pytest

from litecanary import Outcomes
from litecanary.errors import InputError
from litecanary.models.answers import DEFECT_CODES
from tests.support.canary_traffic import Drive


def rollout(baseline, candidate, seed=0):
    """Each version's shares of malformed answers, by class."""
    drive, drawn = Drive(seed=seed), {}

    def defect(arm):
        codes = [
            drive.random.choice(
                [0, *map(DEFECT_CODES.get, shares)], len(arm), p=[1 - sum(shares.values()), *shares.values()]
            )
            for shares in (candidate, baseline)
        ]
        drawn["codes"] = np.where(arm, *codes)
        return drawn["codes"]

    return drive.run(count=200, most=80_000, defect=defect, malformed=lambda arm: drawn["codes"] > 0)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("share", [0.15, 0.05])
@pytest.mark.parametrize("new", ["bad_tool_call", "bad_json", "leaked_internals"])
def test_a_new_class_rolls_back_although_fewer_answers_are_malformed(new, share, seed):
    canary = rollout({"cut_off": 0.2}, {new: share}, seed)

    assert canary.phase == "rolled_back"
    assert f"are malformed as {new}, against 0.0%" in canary.reason


@pytest.mark.parametrize("cut_off", [0.05, 0])
def test_a_candidate_that_is_no_worse_in_any_class_is_promoted(cut_off):
    baseline = {"cut_off": 0.05, "bad_tool_call": 0.03}
    assert rollout(baseline, baseline | {"cut_off": cut_off}).phase == "promoted"


def test_an_unknown_code_is_refused():
    with pytest.raises(InputError, match="defect should be 0 or one of DEFECT_CODES, not 9"):
        Outcomes([0], [1], [0], defect=[9])
