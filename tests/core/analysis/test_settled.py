import pytest

from litecanary.models.answers import TRAIT_BITS
from tests.support.canary_traffic import Drive

SETTLED = ["errors", "refusals", "malformed", "quality", "latency", "cost"]
ALIKE = {"latency": (1.0, 1.0), "cost": (1.0, 1.0), "count": 20}


def test_settled_checks_need_only_each_stages_requests():
    canary = Drive(settled=SETTLED, stages=[25, 50, 100]).run(most=500, **ALIKE)
    assert canary.phase == "promoted" and "not measured" not in canary.reason
    assert Drive(stages=[25, 50, 100]).run(most=500, **ALIKE).phase == "running"


def test_a_check_that_is_not_settled_still_needs_proof():
    canary = Drive(settled=SETTLED[1:], stages=[25, 50, 100]).run(most=500, **ALIKE)
    assert canary.phase == "running" and "errors" in canary.reason


@pytest.mark.parametrize(
    "fault",
    [
        {"errors": (0, 0.3)},
        {"labels": {"quality": (0.9, 0.4)}},
        {"latency": (1.0, 3.0)},
        {"cost": (1.0, 3.0)},
    ],
)
def test_anything_live_still_rolls_back(fault):
    assert Drive(settled=SETTLED, stages=[25, 50, 100]).run(**ALIKE | fault).phase == "rolled_back"


@pytest.mark.parametrize(
    ("settled", "labels", "is_changed", "phase"),
    [
        ([*SETTLED, "behaviour"], None, True, "held"),
        ([*SETTLED, "behaviour"], None, False, "promoted"),
        ([*SETTLED, "behaviour"], {"quality": (1, 1)}, True, "promoted"),
        (SETTLED, None, True, "promoted"),  # the pairs had that change too, and passed
    ],
)
def test_a_live_change_that_the_pairs_did_not_have_holds(settled, labels, is_changed, phase):
    traits = (0, TRAIT_BITS["opens_fence"] * is_changed)
    drive = Drive(settled=settled, stages=[25, 50, 100])
    assert drive.run(most=500, **ALIKE, labels=labels, traits=traits, characters=(50, 50)).phase == phase
