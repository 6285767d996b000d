"""The stages that only a first audience, such as staff, takes part in."""

import numpy as np

from litecanary import Feedback
from tests.support.canary_traffic import Drive

FIRST = {"first": {"teams": ["staff"]}}


def opened(labelled=False, **traffic):
    drive = Drive(labelled, audience=FIRST, min_stage_time=3000)
    drive.run(until=lambda canary: canary.first_stage is None, **traffic)
    assert (drive.canary.phase, drive.canary.stage, drive.canary.weight) == ("running", 0, 0.05)
    return drive


def test_a_candidate_that_fails_the_first_audience_reaches_nobody_else():
    canary = Drive(audience=FIRST, min_stage_time=300).run(errors=(0, 0.2))

    assert (canary.phase, canary.first_stage) == ("rolled_back", 0)


def test_evidence_from_the_first_audience_proves_nothing_about_the_others():
    drive = opened(labelled=True, labels={"quality": (0.8, 0.9)})
    late = np.arange(2000) % 2 == 1
    drive.canary.observe(Feedback(np.full(2000, drive.now - 5), late, late))
    drive.wait(1)

    assert drive.canary.stage == 0
    assert drive.check("quality").enforced
    assert {check.verdict for check in drive.canary.checks if check.name in ("errors", "quality")} == {
        "INCONCLUSIVE"
    }
    assert drive.run(labels={"quality": (0.8, 0.6)}).phase == "rolled_back"


def test_a_good_candidate_is_promoted_though_only_the_first_audience_rates_answers():
    assert opened(labels={"quality": (0.8, 0.8)}).run(most=200_000, count=2000).phase == "promoted"


def test_a_hold_never_gives_the_others_the_first_audiences_weight():
    drive = opened()
    drive.canary.hold(drive.now, "for a look")
    drive.canary.resume(drive.now)

    assert (drive.canary.weight, drive.canary.first_stage) == (0.05, None)
