"""A few rollouts of each workload of the benchmark. They catch gross faults; the benchmark has the rates."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.decisions import cases, rules
from litecanary.planning.simulation import summarise


def run(case, rollouts, **changes):
    quick = replace(case, **{"growth": 0.3, **changes})
    return summarise([quick.run([7, number]) for number in range(rollouts)])


def plausible(share, rollouts, rate):
    """Whether a true rate this low would give that share at least one time in a hundred."""
    return stats.binom.sf(round(share * rollouts) - 1, rollouts, rate) >= 0.01


@pytest.mark.parametrize("name", cases.HARD)
def test_the_error_rates_hold_on_hard_traffic(name):
    equal, at_margin = run(cases.HARD[name], 6), run(cases.HARD[name].at_margin(), 6)

    assert plausible(equal.rolled_back, 6, 0.01)
    assert equal.promoted >= 0.5
    assert plausible(at_margin.promoted, 6, 0.05)


@pytest.mark.parametrize("name", cases.AT_A_LIMIT)
def test_a_candidate_at_a_limit_is_rarely_promoted(name):
    assert plausible(run(cases.AT_A_LIMIT[name], 15).promoted, 15, 0.05)


@pytest.mark.parametrize("name", cases.BAD)
def test_a_bad_candidate_is_rolled_back(name):
    assert run(cases.BAD[name], 8).rolled_back == 1


@pytest.mark.parametrize("name", cases.GOOD)
def test_a_good_candidate_is_promoted(name):
    assert plausible(1 - run(cases.GOOD[name], 6).promoted, 6, 0.01)


@pytest.mark.parametrize(("case", "most"), [(cases.BY_GAP[-8], 400), (cases.BAD["every call fails"], 15)])
def test_few_requests_meet_a_bad_candidate(case, most):
    assert run(case, 60, growth=0.05).exposure <= most


@pytest.mark.parametrize("name", ["latency 1.5 times", "cost 1.5 times"])
def test_few_requests_meet_a_slow_or_expensive_candidate_on_real_token_counts(name, public_data):
    tokens = np.loadtxt(public_data / "traffic" / "azure-2023-conv.csv", delimiter=",", skiprows=1)[:, 1:]

    assert summarise([cases.BAD[name].run([7, number], tokens) for number in range(40)]).exposure <= 150


def test_pooling_across_weights_fails_where_the_canary_does_not():
    falling = next(iter(cases.HARD.values())).workload
    endings = [rules.ending(rules.repeated_test, rules.draw(falling, [seed])) for seed in range(20)]

    assert summarise(endings).rolled_back > 0.5


def test_the_growthbook_rule_matches_its_library():
    assert rules.growthbook_bound(np.array([1000, 720]), np.array([1000, 800])) == pytest.approx(
        -0.0251202, abs=1e-7
    )
