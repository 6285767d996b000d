"""The probe's error rate, against a known truth."""

import numpy as np
import pytest

from litecanary.lifecycle import probe
from litecanary.models.rollback_window import Probe


def is_blamed(random, new, old, chance):
    """It is read after every call."""
    running = Probe(cause=None, since=0, ceiling=0.1, chance=chance)
    for second, (coin, luck) in enumerate(random.random((2000, 2)).tolist()):
        tally, rate = (running.promoted, new) if coin < 0.5 else (running.previous, old)
        tally.calls += 1
        tally.failed += luck < rate
        if probe.finding(running, "support", second):
            return True
        if probe.finds_no_difference(running, second):
            return False
    raise AssertionError("the probe did not end")


@pytest.mark.parametrize("rate", [0.15, 0.4])
def test_an_equal_version_is_blamed_no_more_often_than_the_chance_allows(rate):
    random = np.random.default_rng(0)
    assert sum(is_blamed(random, rate, rate, chance=0.05) for _ in range(100)) <= 5


@pytest.mark.parametrize(("new", "old"), [(0.25, 0), (0.6, 0.3)])
def test_a_version_well_over_the_ceiling_is_blamed(new, old):
    random = np.random.default_rng(0)
    assert all(is_blamed(random, new, old, chance=0.00025) for _ in range(30))
