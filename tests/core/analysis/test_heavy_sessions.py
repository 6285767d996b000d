"""A session is one observation, but one that makes most requests must not fail them all unnoticed."""

import numpy as np
import pytest

from litecanary import Canary, Outcomes, Policy


class Tenant:
    """One session with a share of the requests, among sessions of one request each."""

    def __init__(self, share=0.6, joins_at=0.05):
        self.canary, self.random = Canary(Policy(), 0), np.random.default_rng(0)
        self.share, self.joins_at, self.now, self.failures = share, joins_at, 0.0, 0

    def run(self, seconds, on_candidate=0.0, on_baseline=0.0, others=0.0, rescues=False):
        """The numbers are error rates: the session's on each version, and everyone else's."""
        end = self.now + seconds
        while self.canary.phase == "running" and self.now < end:
            heavy, weight, chance, again = self.random.random((4, 20))
            heavy = heavy < self.share
            candidate = np.where(heavy, self.canary.weight >= self.joins_at, weight < self.canary.weight)
            failed = chance < np.where(heavy, np.where(candidate, on_candidate, on_baseline), others)
            shared = again < np.where(heavy, on_baseline, others) if rescues else None
            unit = np.where(heavy, 1, self.random.integers(2, 2**60, 20))
            self.canary.observe(
                Outcomes(self.now + np.arange(20) / 10, candidate, failed, unit=unit, shared_failure=shared)
            )
            self.now += 2
            self.failures += np.count_nonzero(failed & candidate)
            self.canary.decide(self.now)
        return self.canary


@pytest.mark.parametrize("rescues", [True, False])
@pytest.mark.parametrize(("share", "joins_at"), [(0.6, 0.05), (0.15, 0.05), (0.6, 0.5), (0.6, 1), (1, 0.05)])
def test_a_session_that_always_fails_on_the_candidate_rolls_it_back(share, joins_at, rescues):
    tenant = Tenant(share, joins_at)

    assert tenant.run(4000, on_candidate=1, rescues=rescues).phase == "rolled_back"
    assert tenant.failures <= 100
    assert "one busy session failed" in tenant.canary.reason


def test_without_rescues_the_row_shows_its_share_of_the_candidates_requests_beside_the_ceiling():
    canary = Tenant(0.6).run(4000, on_candidate=1)
    errors = canary.checks[0]

    assert errors.estimate == pytest.approx(0.6 / (0.6 + 0.4 * 0.05), abs=0.04)
    assert (errors.limit_text(), errors.verdict) == ("limit 10.0%", "BLOCK")
    assert f"{errors.estimate:.1%} of the candidate's recent requests, over the ceiling" in canary.reason


def test_its_earlier_answers_do_not_shield_the_candidate():
    tenant = Tenant()
    tenant.run(500)

    assert tenant.run(100, on_candidate=1).phase == "rolled_back"
    assert tenant.failures <= 100


def test_failing_half_of_its_calls_is_enough_where_the_baseline_answers_them():
    assert Tenant().run(250, on_candidate=0.5, rescues=True).phase == "rolled_back"


def test_a_session_that_fails_on_any_version_does_not_stop_the_candidate():
    assert Tenant().run(4000, on_candidate=1, on_baseline=1, rescues=True).phase == "promoted"


def test_a_session_whose_calls_fail_at_random_on_both_versions_does_not_roll_back():
    assert Tenant().run(1000, on_candidate=0.5, on_baseline=0.5, rescues=True).phase == "running"


@pytest.mark.parametrize("rescues", [True, False])
@pytest.mark.parametrize("joins_at", [0.25, 0.5, 1])
def test_nor_does_it_hold_the_rollout_if_the_baseline_has_served_it(joins_at, rescues):
    tenant = Tenant(joins_at=joins_at)

    assert tenant.run(4000, on_candidate=0.5, on_baseline=0.5, rescues=rescues).phase == "promoted"


def test_nor_after_a_step_back():
    tenant, flaky = Tenant(joins_at=1), {"on_candidate": 0.5, "on_baseline": 0.5}
    while tenant.canary.weight < 1:
        tenant.run(10, **flaky)
    assert tenant.run(20, on_candidate=1, on_baseline=1, others=1).weight == 0.5

    assert tenant.run(1000, **flaky).phase == "promoted"


@pytest.mark.parametrize(
    ("earlier", "on_baseline"),
    [({}, 0.2), ({"on_baseline": 0.5}, 0), ({"on_baseline": 0.5, "others": 0.5}, 0)],
    ids=["fails less", "has recovered", "was in an outage"],
)
def test_it_still_holds_a_candidate_that_fails_it_more_than_the_baseline(earlier, on_baseline):
    tenant = Tenant(joins_at=0.25)
    tenant.run(60, **earlier)

    canary = tenant.run(2000, on_candidate=0.5, on_baseline=on_baseline)

    assert (canary.phase, canary.weight, canary.obstacle) == ("running", 0.25, "over_ceiling")


def test_without_rescues_it_is_enough_that_the_baseline_failed_it_before():
    assert Tenant(joins_at=0.25).run(1500, on_candidate=1, on_baseline=1).phase != "rolled_back"


def test_an_outage_is_not_blamed_on_the_version_that_has_the_session():
    tenant = Tenant()
    tenant.run(50)
    tenant.run(60, on_candidate=1, on_baseline=1, others=1)

    assert tenant.run(200).phase == "running"


@pytest.mark.parametrize(("joins_at", "noted"), [(0.05, True), (1, False)])
def test_a_share_of_requests_far_past_the_weight_is_reported_and_is_no_fault(joins_at, noted):
    canary = Tenant(joins_at=joins_at).run(100)
    split = canary.checks[-1]

    assert (split.name, split.verdict) == ("split", "PASS")
    for text in (canary.reason, split.detail):
        assert ("of this stage's requests at a weight of 5%" in text) == noted
