import math

import numpy as np
import pytest

from litecanary import Canary, Feedback, Outcomes, Policy
from litecanary.analysis.observations import Pairs
from litecanary.errors import InputError

ROWS = {"started": [1.0, 2.0], "candidate": [True, False]}


@pytest.mark.parametrize(("score", "shown"), [(math.nan, "nan"), (-0.1, "-0.1"), (7, "7"), (None, "nan")])
def test_a_score_outside_0_to_1_is_refused_with_its_value(score, shown):
    with pytest.raises(InputError, match=f"score should be a number from 0 to 1, not {shown}"):
        Feedback(**ROWS, score=[1, score])


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"failed": [0]}, "failed has 1 values, and started has 2"),
        ({"failed": None}, "failed is required"),
        ({"failed": [0, 2]}, "failed should be true or false, not 2"),
        ({"failed": False}, "failed should be a column"),
        ({"started": [1, math.inf]}, "started should be a time"),
        ({"latency": [1, -1]}, "latency should be a finite number of at least 0, not -1"),
        ({"cost": [1, math.inf]}, "cost should be a finite number"),
        ({"cost": ["dear", "cheap"]}, "cost should be a column of numbers"),
        ({"weight": [5, 5]}, "weight should be a number from 0 to 1"),
        ({"unit": [1]}, "unit has 1 values"),
        ({"unit": ["ann", "bo"]}, "unit should be a column of 64-bit session hashes"),
        ({"slice": ["a"]}, "slice has 1 values"),
    ],
)
def test_a_bad_column_is_refused_by_name(columns, cause):
    with pytest.raises(InputError, match=cause):
        Outcomes(**{**ROWS, "failed": [0, 0], **columns})


def test_pairs_need_a_value_for_each_version():
    with pytest.raises(InputError, match=r"failed should have the shape \(2, 2\)"):
        Pairs([1, 2], failed=[0, 0])
    with pytest.raises(InputError, match="score should be a number from 0 to 1, not 7"):
        Pairs([1], failed=[[0, 0]], score=[[math.nan, 7]])


@pytest.mark.parametrize("name", ["qualty", "judge", ""])
def test_a_signal_that_the_policy_does_not_know_is_refused(name):
    with pytest.raises(InputError, match="is not one of the policy's signals: quality"):
        Canary(Policy(), 0).observe(Feedback(**ROWS, score=[1, 0], name=name))


def test_signed_and_unsigned_hashes_name_the_same_session():
    signed = Outcomes(**ROWS, failed=[0, 0], unit=[-1, 5])

    for unit in ([2**64 - 1, 5], np.array([2**64 - 1, 5], np.uint64)):
        assert Outcomes(**ROWS, failed=[0, 0], unit=unit).unit.tolist() == signed.unit.tolist()


def test_a_batch_is_a_copy_and_may_be_empty():
    canary, failed = Canary(Policy(), 0), np.zeros(2)
    canary.observe(Outcomes([], [], []))
    canary.observe(Outcomes(**ROWS, failed=failed))
    failed[:] = 1

    assert canary.requests == {"baseline": 1, "candidate": 1}
    assert canary.checks[0].candidate == 0
