"""The rollback window, in the Canary."""

import numpy as np
import pytest

from litecanary import Canary, Policy
from litecanary.errors import InputError
from tests.support.promoted_traffic import HOUR, PromotedTraffic

WITH_AND_WITHOUT_HOLDBACK = pytest.mark.parametrize("holdback", [0, 5])


def promoted(**settings):
    traffic = PromotedTraffic(**{"quality": (1, 1), **settings}).until_promoted()
    assert traffic.canary.phase == "promoted"
    return traffic


@pytest.mark.parametrize("seed", range(3))
def test_bad_labels_an_hour_late_take_back_a_candidate_24_points_worse(seed):
    traffic = promoted(seed=seed, quality=(0.8, 0.56), delays=(0, HOUR))
    traffic.canary = Canary.restore(traffic.canary.checkpoint())

    assert traffic.go_on(HOUR) == "rolled_back"
    assert traffic.canary.weight == 0
    assert "after its promotion: quality" in traffic.canary.reason


@WITH_AND_WITHOUT_HOLDBACK
@pytest.mark.parametrize("delays", [(0, HOUR), (HOUR, 0)])
def test_an_equal_candidate_stays_whichever_labels_come_late(delays, holdback):
    traffic = PromotedTraffic(delays=delays, holdback=holdback)
    for _ in range(6):
        traffic.send()
    traffic.canary.promote(traffic.now)

    assert traffic.go_on(1.5 * HOUR) == "promoted"


@WITH_AND_WITHOUT_HOLDBACK
@pytest.mark.parametrize(("rate", "most_calls"), [(1, 30), (0.62, 100), (0.25, 1000)])
def test_a_version_that_starts_to_fail_is_rolled_back_however_long_it_was_good(rate, most_calls, holdback):
    traffic = promoted(holdback=holdback)
    assert traffic.go_on(HOUR / 2) == "promoted"

    assert traffic.go_on(most_calls / 10 + 60, count=10, errors=(0.005, rate)) == "rolled_back"
    assert "errors" in traffic.canary.reason and not traffic.canary.is_rollback_doubtful


def test_failures_that_cannot_be_rescued_roll_back_unless_they_are_one_callers():
    traffic = promoted()
    one_caller = np.full(10, 7)
    assert traffic.go_on(90, count=10, errors=(0, 0.5), rescued=False, unit=one_caller) == "promoted"
    assert traffic.go_on(90, count=10, errors=(0, 0.5), rescued=False) == "rolled_back"
    assert traffic.canary.is_rollback_doubtful


@WITH_AND_WITHOUT_HOLDBACK
@pytest.mark.parametrize("rescued", [True, False])
@pytest.mark.parametrize(("per_second", "seconds"), [(1, 30), (10, 3), (10, 50), (100, 5)])
def test_a_providers_bad_seconds_undo_nothing(per_second, seconds, rescued, holdback):
    traffic = promoted(holdback=holdback)
    traffic.per_second, count = per_second, max(per_second * 2, 5)

    for _ in range(2):
        traffic.go_on(seconds, count=count, errors=(0.005, 1), rescued=rescued)
        assert traffic.go_on(130, count=count * 2) == "promoted"
    assert "BLOCK" not in [check.verdict for check in traffic.canary.checks]


def test_failures_that_return_every_minute_roll_back():
    traffic = promoted(per_second=100)
    for _ in range(2):
        traffic.go_on(15, errors=(0.005, 1))
        traffic.go_on(45)

    assert traffic.canary.phase == "rolled_back"


def test_a_short_batch_that_fails_to_its_end_rolls_back_with_no_further_call():
    traffic = promoted(per_second=100)
    traffic.send(errors=(0.005, 0.62))
    canary = Canary.restore(traffic.canary.checkpoint())

    canary.decide(traffic.now + 59)
    assert canary.phase == "promoted"
    canary.decide(traffic.now + 60)
    assert canary.phase == "rolled_back"


@WITH_AND_WITHOUT_HOLDBACK
@pytest.mark.parametrize("rate", [1, 0.8, 0.5, 0.2])
def test_an_outage_of_both_versions_undoes_nothing_during_it_or_after(rate, holdback):
    traffic = promoted(holdback=holdback)

    assert traffic.go_on(200, count=25, errors=(rate, rate)) == "promoted"
    assert traffic.go_on(120, count=25) == "promoted"


def test_a_holdback_keeps_every_check_going():
    kept, without = promoted(holdback=10), promoted()
    assert (kept.canary.weight, without.canary.weight) == (0.9, 1)
    kept.quality = without.quality = (1, 0.8)

    assert (kept.go_on(600), without.go_on(600)) == ("rolled_back", "promoted")


def test_a_promotion_is_final_once_its_window_has_closed():
    traffic = promoted(holdback=10)
    canary, ends_at = traffic.canary, traffic.now + 24 * HOUR
    assert canary.window_ends_at == ends_at

    canary.decide(ends_at)
    traffic.now = ends_at
    traffic.send(errors=(0, 1))

    assert (canary.phase, canary.weight, canary.window_ends_at) == ("promoted", 1, None)


def test_with_no_window_a_promotion_is_final_at_once():
    traffic = promoted(rollback_window=0)
    traffic.send(errors=(0, 1))

    assert traffic.canary.phase == "promoted"
    with pytest.raises(InputError, match="holdback: lasts for the rollback_window"):
        Policy.parse({"rollback_window": 0, "holdback": 5})
