"""A session is one observation, but a busy one must not get malformed answers unnoticed."""

import numpy as np
import pytest

from litecanary import Canary, Outcomes, Policy


class Tenants:
    """Busy sessions with a tenth of the requests each, among sessions of one request."""

    def __init__(self, joins_at, seed=0, **policy):
        self.canary = Canary(Policy.parse({"min_stage_time": 30, **policy}), 0)
        self.joins_at, self.random, self.now = np.array(joins_at), np.random.default_rng(seed), 0.0

    def run(self, on_candidate, on_baseline, others=0.01, rescues=False):
        """The numbers are shares of malformed answers: the busy sessions' on each version, and the rest's."""
        while self.canary.phase == "running" and self.now < 3000:
            draw, chance, again = self.random.random((3, 50))
            tenant = self.random.integers(10, size=50)
            busy = tenant < len(self.joins_at)
            arm = np.where(busy, self.joins_at.take(tenant, mode="clip"), draw) <= self.canary.weight
            columns = {
                "malformed": chance < np.where(busy, np.where(arm, on_candidate, on_baseline), others),
                "shared_defect": again < np.where(busy, on_baseline, others) if rescues else None,
                "unit": np.where(busy, tenant + 1, self.random.integers(100, 2**60, 50)),
            }
            self.canary.observe(Outcomes(self.now + np.arange(50) / 10, arm, np.zeros(50), **columns))
            self.now += 5
            self.canary.decide(self.now)
        return self.canary


JOINS = [(0.01, 0.2, 0.4, 0.9), (0.4, 0.4, 0.9, 0.9), (0.9, 0.9, 0.9, 0.9)]


@pytest.mark.parametrize("joins_at", JOINS)
@pytest.mark.parametrize(("rescues", "ending"), [(True, "rolled_back"), (False, "held")])
def test_busy_sessions_whose_answers_are_malformed_stop_the_candidate(joins_at, rescues, ending):
    canary = Tenants(joins_at).run(1, 0, rescues=rescues)

    assert canary.phase == ending
    assert "answers to one busy session were malformed" in canary.reason


def test_one_session_that_is_malformed_on_the_baseline_does_not_excuse_another():
    tenants = Tenants((0.2, 0.9))
    tenants.canary.observe(Outcomes(*np.zeros((3, 40)), malformed=np.ones(40), unit=np.full(40, 99)))
    assert tenants.run(1, 0).phase == "held"


@pytest.mark.parametrize("share", [1, 0.6])
@pytest.mark.parametrize(("joins_at", "rescues"), [(0.01, True), (0.4, True), (0.4, False)])
def test_a_session_that_is_malformed_on_either_version_does_not_stop_it(share, joins_at, rescues):
    assert Tenants([joins_at]).run(share, share, rescues=rescues).phase == "promoted"


def test_a_session_that_the_baseline_never_had_holds_once_and_a_person_can_resume():
    tenants = Tenants([0.01])
    assert tenants.run(1, 1).phase == "held"

    tenants.canary = Canary.restore(tenants.canary.checkpoint())
    tenants.canary.resume(tenants.now)
    assert tenants.run(1, 1).phase == "promoted"


def test_a_check_that_is_only_watched_holds_nothing():
    assert Tenants([0.2], checks={"malformed": "watch"}).run(1, 0).phase == "promoted"
