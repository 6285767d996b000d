"""The error rates on hard traffic, with enough rollouts to show a fault.

A rate that is at its limit fails each assertion less than once in a hundred. Five times the allowed false
rollbacks on one workload fail 97% of runs, and three times the allowed false promotions over 99.9%. Twice the
false rollbacks on every workload fail 95%.
"""

from dataclasses import replace
from functools import cache

import pytest
from scipy import stats

from benchmarks.decisions import cases
from litecanary.planning.simulation import VersionProfile

ROLLOUTS = 300
FALSE_ROLLBACKS, FALSE_PROMOTIONS = 0.01, 0.05
WORKLOADS = {
    **cases.HARD,
    "12% errors in both, with a stage at 100%": cases.Case(
        cases.alike(VersionProfile(errors=0.12)), {"min_stage_time": 300}, max_requests=200_000
    ),
}


@cache
def endings(name, at_margin):
    case = replace(WORKLOADS[name].at_margin() if at_margin else WORKLOADS[name], growth=0.1)
    return [case.run([11, list(WORKLOADS).index(name), number]).phase for number in range(ROLLOUTS)]


def most_allowed(rollouts, rate):
    return stats.binom.isf(0.01, rollouts, rate)


@pytest.mark.slow
@pytest.mark.parametrize("name", WORKLOADS)
def test_the_error_rates_hold_on_each_workload(name):
    equal, at_margin = endings(name, False), endings(name, True)

    assert equal.count("rolled_back") <= most_allowed(ROLLOUTS, FALSE_ROLLBACKS)
    assert equal.count("promoted") >= ROLLOUTS / 2
    assert at_margin.count("promoted") <= most_allowed(ROLLOUTS, FALSE_PROMOTIONS)


@pytest.mark.slow
def test_false_rollbacks_hold_on_all_workloads_together():
    rolled_back = sum(endings(name, False).count("rolled_back") for name in WORKLOADS)

    assert rolled_back <= most_allowed(ROLLOUTS * len(WORKLOADS), FALSE_ROLLBACKS)


@pytest.mark.parametrize(
    ("rollouts", "rate", "times", "power"),
    [
        (ROLLOUTS, FALSE_ROLLBACKS, 5, 0.965),
        (ROLLOUTS, FALSE_PROMOTIONS, 3, 0.999),
        (ROLLOUTS * len(WORKLOADS), FALSE_ROLLBACKS, 2, 0.95),
    ],
)
def test_they_have_the_stated_power(rollouts, rate, times, power):
    assert stats.binom.sf(most_allowed(rollouts, rate), rollouts, times * rate) >= power
