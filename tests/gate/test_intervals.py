import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from benchmarks.gate_accuracy import false_passes
from litecanary_gate.analysis.intervals import Mean, Z


def differences(lost, gained, size):
    return Mean.of(np.repeat([-1.0, 1.0, 0.0], [lost, gained, size - lost - gained]), (-1, 1))


def tango(lost, gained, size, delta):
    """The score statistic in closed form, after Tango (1998)."""
    b = -lost - gained + (2 * size - gained + lost) * delta
    losing = (np.sqrt(b**2 + 8 * size * lost * delta * (1 - delta)) - b) / (4 * size)
    return (gained - lost - size * delta) / np.sqrt(size * (2 * losing + delta * (1 - delta)))


@pytest.mark.parametrize(("passes", "size"), [(0, 20), (1, 30), (25, 50), (48, 50), (200, 200)])
def test_the_score_interval_of_a_pass_rate_is_wilsons(passes, size):
    wilson = stats.binomtest(passes, size).proportion_ci(method="wilson")
    ours = Mean.of((np.arange(size) < passes) * 1.0, (0, 1)).score_interval
    assert ours == pytest.approx(tuple(wilson), abs=1e-6)


@pytest.mark.parametrize("counts", [(0, 0, 50), (3, 0, 100), (0, 4, 40), (12, 3, 40), (51, 72, 600)])
def test_the_score_interval_of_paired_passes_is_tangos(counts):
    ends = [optimize.brentq(lambda d, z=z: tango(*counts, d) - z, -0.99, 0.98) for z in (Z, -Z)]
    assert differences(*counts).score_interval == pytest.approx(tuple(ends), abs=1e-6)


@pytest.mark.parametrize("size", [60, 150, 600])
@pytest.mark.parametrize("shape", ["even", "skewed", "outlier", "few values"])
def test_the_bootstrap_agrees_with_scipys(shape, size):
    random = np.random.default_rng(size)
    values = {
        "even": random.uniform(-1, 1, size),
        "skewed": -random.beta(0.2, 5, size),
        "outlier": np.r_[-1, random.normal(0, 0.002, size - 1)],
        "few values": random.integers(-2, 3, size) / 4,
    }[shape]
    theirs = stats.bootstrap((values,), np.mean, method="percentile", rng=1).confidence_interval
    assert Mean.of(values, (-1, 1)).bootstrap == pytest.approx(
        tuple(theirs), abs=0.04 * (theirs[1] - theirs[0])
    )


def test_clusters_are_resampled_whole():
    random = np.random.default_rng(3)
    sizes = random.integers(1, 12, 200)
    clusters = np.repeat(np.arange(200), sizes)
    values = random.uniform(-0.5, 0.5, 200)[clusters] + random.uniform(-0.1, 0.1, len(clusters))
    theirs = stats.bootstrap(
        (np.bincount(clusters, values), sizes),
        lambda totals, counts, axis: totals.sum(axis) / counts.sum(axis),
        paired=True,
        method="percentile",
        rng=1,
    ).confidence_interval
    assert Mean.of(values, (-1, 1), clusters).bootstrap == pytest.approx(tuple(theirs), abs=0.003)


@given(st.lists(st.integers(-10, 10), min_size=1, max_size=60), st.randoms())
def test_an_interval_holds_its_estimate_and_ignores_order(tenths, random):
    mean = Mean.of(np.array(tenths) / 10, (-1, 1))
    low, high = mean.interval
    assert -1 - 1e-9 <= low <= mean.estimate + 1e-9
    assert mean.estimate - 1e-9 <= high <= 1 + 1e-9
    assert low < high
    random.shuffle(tenths)
    assert Mean.of(np.array(tenths) / 10, (-1, 1)).interval == (low, high)


@pytest.mark.parametrize("size", [30, 36, 50, 100, 125, 200, 500, 1_000, 3_000])
@pytest.mark.parametrize("gain", [0.0, 0.005, 0.08])
def test_a_candidate_at_the_margin_passes_at_most_three_times_in_a_hundred(size, gain):
    """Summed exactly over the outcomes. The bootstrap can only take passes away."""

    def passes(lost, gained):
        mean = differences(lost, gained, size)
        return mean.estimate > -0.03 and mean._rejects(-0.03)

    chance, most_lost = 0.0, -1
    for gained in range(int(stats.binom.ppf(1 - 1e-6, size, gain)) + 1):
        while passes(most_lost + 1, gained):
            most_lost += 1
        losses = stats.binom.cdf(most_lost, size - gained, (gain + 0.03) / (1 - gain))
        chance += stats.binom.pmf(gained, size, gain) * losses
    assert chance <= 0.03


@pytest.mark.parametrize(
    "workload", ["pass/fail, perfect baseline", "graded, rare collapse", "whole clusters fail"]
)
def test_losses_too_rare_to_be_seen_do_not_pass_the_whole_gate(workload):
    # A fifth of these runs show no loss at all, and the plain bootstrap passes them.
    assert false_passes(workload, size=50, runs=40) == 0
