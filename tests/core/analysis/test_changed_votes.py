"""A score that replaces an earlier one leaves the evidence as if it had been the only one."""

import numpy as np
import pytest

from litecanary import Canary, Feedback, Outcomes, Policy

POLICY = Policy.parse({"stages": [50, 100], "checks": {"slices": {"names": ["rare"]}}})
COUNT = 900


def canary_with_requests(candidate, unit=None):
    canary = Canary(POLICY, 0)
    canary.observe(Outcomes(np.arange(COUNT) / 10, candidate, np.zeros(COUNT), unit=unit))
    return canary


@pytest.mark.parametrize("sessions", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_only_the_latest_score_counts(seed, sessions):
    random = np.random.default_rng(seed)
    unit = random.integers(0, 300, COUNT) * sessions
    candidate = np.where(unit > 0, unit % 2, random.random(COUNT) < 0.5)
    columns = {"started": np.arange(COUNT) / 10, "candidate": candidate, "unit": unit}
    columns["slice"] = np.where(random.random(COUNT) < 0.3, "rare", "")
    first, second, last = random.integers(0, 5, (3, COUNT)) / 4
    revised, direct = canary_with_requests(candidate, unit), canary_with_requests(candidate, unit)

    direct.observe(Feedback(score=last, **columns))
    revised.observe(Feedback(score=first, **columns))
    revised = Canary.restore(revised.checkpoint())
    revised.observe(Feedback(score=second, previous=first, **columns))
    revised.observe(Feedback(score=last, previous=second, **columns))

    for ours, theirs in zip(revised.checks, direct.checks, strict=True):
        assert (ours.line(), ours.counts) == (theirs.line(), theirs.counts)


@pytest.mark.parametrize(("first", "last", "phase"), [(1, 0, "rolled_back"), (0, 1, "running")])
def test_the_decision_follows_the_latest_scores(first, last, phase):
    started, candidate = np.arange(COUNT) / 10, np.arange(COUNT) % 2 == 0
    canary, changed = canary_with_requests(candidate), np.ones(COUNT // 2)

    canary.observe(Feedback(started, candidate, np.where(candidate, first, 1)))
    canary.observe(Feedback(started[candidate], changed, last * changed, previous=first * changed))
    canary.decide(100)

    assert canary.phase == phase
