"""Busy sessions whose calls the candidate fails, and the baseline rescues."""

import msgspec
import numpy as np
import pytest

from litecanary import Canary, Outcomes, Policy
from litecanary.analysis.evidence.failure_runs import BETS, KEPT, FailureRun, FailureRuns
from litecanary.analysis.evidence.request_window import OWN, SHARED
from litecanary.reporting.checks import cells

BATCH = 50


class Tenants:
    """Sessions that share a part of 10 requests a second, among sessions of one request each."""

    def __init__(self, share, count=1, joins_at=0.05, **policy):
        self.canary = Canary(Policy.parse({"min_stage_time": "60s", **policy}), 0)
        self.share, self.count, self.joins_at, self.first = share, count, joins_at, 1
        self.random, self.now, self.failures = np.random.default_rng(0), 0.0, 0

    def run(self, seconds, on_candidate=0.0, on_baseline=0.0, rejected=0.0):
        """The numbers are the sessions' error rates: on each version, and for requests that both reject."""
        end, canary = self.now + seconds, self.canary
        while canary.phase != "rolled_back" and self.now < end:
            busy, arm, first, second, bad = self.random.random((5, BATCH))
            busy = busy < self.share
            candidate = np.where(busy, canary.weight >= self.joins_at, arm < canary.weight)
            shared = (second < on_baseline) | (bad < rejected)
            failed = busy & np.where(candidate, (first < on_candidate) | (bad < rejected), shared)
            unit = self.random.integers(10**6, 2**60, BATCH)
            unit[busy] = self.first + unit[busy] % self.count
            started = self.now + np.arange(BATCH) / 10
            canary.observe(Outcomes(started, candidate, failed, unit=unit, shared_failure=shared))
            self.now += BATCH / 10
            self.failures += np.count_nonzero(failed & candidate)
            canary.decide(self.now)
        return canary

    def promoted(self):
        assert self.run(1000).phase == "promoted"
        return self


@pytest.mark.parametrize("joins_at", [0.05, 0.5, 1])
@pytest.mark.parametrize(("share", "rate", "most"), [(0.02, 1, 100), (0.04, 1, 80), (0.2, 0.35, 150)])
def test_failures_over_the_margin_roll_back_before_a_promotion(share, rate, most, joins_at):
    tenants = Tenants(share, joins_at=joins_at)

    canary = tenants.run(2000, rate)

    assert canary.phase == "rolled_back"
    assert tenants.failures <= most
    assert "one busy session failed" in canary.reason
    assert "of the alias's recent requests, over the limit of 1%" in canary.reason
    assert "promot" not in canary.reason.lower()


@pytest.mark.parametrize("when", ["at 5%", "at 100%", "after a promotion"])
def test_the_row_and_the_reason_show_the_failed_share_beside_its_limit(when):
    tenants = Tenants(0.2, joins_at=1 if when == "at 100%" else 0.05)
    if when == "after a promotion":
        tenants.promoted()
    while when == "at 100%" and tenants.canary.weight < 1:
        tenants.run(5)
    since = tenants.now

    canary = tenants.run(2000, 0.35)
    errors = canary.checks[0]

    assert errors.estimate == pytest.approx(tenants.failures / (10 * (tenants.now - since)), rel=0.1)
    assert cells(errors)[3:] == [f"{errors.estimate:.1%}", "limit 1.0%", "BLOCK"]
    assert ": errors; one busy session failed" in canary.reason
    assert f"is {errors.estimate:.1%} of the alias's recent requests, over the limit of 1%" in canary.reason


def test_sessions_that_are_each_under_the_margin_add_up():
    canary = Tenants(0.02, count=4).run(3000, 1)

    assert canary.phase == "rolled_back"
    assert "busy sessions failed" in canary.reason


def test_its_own_bad_requests_do_not_hide_a_sessions_failures():
    assert Tenants(0.1).run(1000, 0.6, rejected=0.1).phase == "rolled_back"


def test_a_promotion_waits_for_a_run_of_failures_until_it_stops():
    tenants = Tenants(0.04, joins_at=1)
    while tenants.canary.weight < 1:
        tenants.run(5)

    canary = tenants.run(90, 1)
    assert canary.phase == "running"
    assert "Waiting to see whether these failures go on: one busy session failed" in canary.reason

    assert tenants.run(120).phase == "promoted"


@pytest.mark.parametrize(("share", "rate"), [(0.02, 1), (0.04, 1), (0.2, 0.35)])
def test_failures_that_begin_after_a_promotion_undo_it(share, rate):
    tenants = Tenants(share).promoted()

    assert tenants.run(1000, rate).phase == "rolled_back"
    assert tenants.failures <= 200
    assert not tenants.canary.is_rollback_doubtful


@pytest.mark.parametrize("share", [0.6, 0], ids=["goes on", "ends"])
def test_a_sessions_bad_seconds_do_not_undo_a_promotion(share):
    tenants = Tenants(0.6).promoted()
    tenants.run(30, 1)
    tenants.share = share

    assert tenants.run(1000, 0.03, 0.03).phase == "promoted"


@pytest.mark.parametrize(
    ("share", "rates"),
    [(0.005, (1, 0, 0)), (0.2, (0.35, 0.35, 0)), (0.6, (0.05, 0.05, 0)), (0.2, (0.02, 0.02, 0.3))],
    ids=["too small", "often fails on both", "sometimes fails on both", "bad requests"],
)
def test_other_sessions_do_not_stop_a_candidate(share, rates):
    assert Tenants(share, joins_at=0.5).run(3000, *rates).phase == "promoted"


def test_short_sessions_do_not_add_up_to_a_busy_one():
    tenants = Tenants(0.05).promoted()
    for _ in range(3):
        tenants.first += 1
        tenants.run(60, 1)

    assert tenants.failures > 56
    assert tenants.canary.phase == "promoted"


@pytest.mark.parametrize("errors", [{"margin": 0.08}, {"mode": "off"}])
def test_the_policy_for_errors_applies(errors):
    assert Tenants(0.04, joins_at=0.5, checks={"errors": errors}).run(1500, 1).phase == "promoted"


@pytest.mark.parametrize("chance", [0.01, 0.05, 0.2, 0.35, 0.5, 0.9])
def test_no_bet_is_expected_to_gain_between_equal_versions(chance):
    def growth(*results, answered=0):
        run = FailureRun(0, 0, gains=[10.0] * len(BETS), answered=answered)
        for result in results:
            run.add_failure(result, 0, 0.01)
        return np.exp(np.array(run.gains) - 10)

    own, shared, answered = growth(OWN), growth(SHARED), growth(OWN, answered=1) / growth(OWN)

    assert (chance * (1 - chance) * own + chance**2 * shared + (1 - chance) * answered).max() <= 1 + 1e-9


def test_a_flood_of_failing_sessions_neither_grows_the_table_nor_hides_a_busy_one():
    table, units, ones = FailureRuns(), np.arange(2, 5002), np.ones(5000)
    units[::10] = 1

    table.add({"candidate": ones, "failed": ones, "shared_failure": 0 * ones}, units, 0, 0.01)

    assert len(table.by_session) <= 2 * KEPT
    assert table.by_session[1].rescued == 500


@pytest.mark.parametrize(("is_older", "phase"), [(False, "rolled_back"), (True, "running")])
def test_a_checkpoint_keeps_the_runs_and_loads_without_them(is_older, phase):
    tenants = Tenants(0.04)
    packed = tenants.run(100, 1).checkpoint()
    fields = msgspec.msgpack.decode(packed[1:])
    if is_older:
        del fields["evidence"]["failure_runs"]
    tenants.canary = Canary.restore(packed[:1] + msgspec.msgpack.encode(fields))

    assert tenants.run(100, 1).phase == phase
