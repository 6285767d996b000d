"""The tests' guarantees, checked by exact enumeration and against SciPy."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from litecanary.analysis.sequential_tests import (
    HIGHER,
    LOWER,
    Bets,
    Comparison,
    divergence,
    level_evidence,
    log_growth,
    odds_evidence,
)

BETS = Bets.of({1: 1, 4: 1, 16: 1})


def binary(count, ones):
    return np.array([count, ones, ones], dtype=float)


@given(
    st.lists(st.floats(0, 1), min_size=1, max_size=30),
    st.floats(0.01, 0.99),
    st.floats(0, 0.9),
    st.sampled_from([HIGHER, LOWER]),
)
def test_growth_from_moments_never_exceeds_the_true_growth(losses, centre, stake, side):
    losses = np.array(losses)
    moments = np.array([len(losses), losses.sum(), losses @ losses])

    assert log_growth(moments, stake, centre, side) <= np.log1p(side * stake * (losses - centre)).sum() + 1e-7


@pytest.mark.parametrize("losses", [[0, 1, 1, 0, 0], [0] * 4, [1] * 4, [0.3] * 7])
@pytest.mark.parametrize("side", [HIGHER, LOWER])
def test_growth_is_exact_for_binary_and_constant_losses(losses, side):
    losses = np.array(losses, dtype=float)
    moments = np.array([len(losses), losses.sum(), losses @ losses])

    assert log_growth(moments, 0.8, 0.4, side) == pytest.approx(np.log1p(side * 0.8 * (losses - 0.4)).sum())


def expected_wealth(evidence, baseline_rate, candidate_rate, counts=(12, 5)):
    """Over every outcome of one cell, after an earlier cell that gave a wrong forecast."""
    total = 0.0
    for ones in product(range(counts[0] + 1), range(counts[1] + 1)):
        moments = np.zeros((3, 2, 2))
        moments[:, 0, 0] = binary(50, 5)
        moments[:, :, 1] = np.transpose([binary(*arm) for arm in zip(counts, ones, strict=True)])
        chance = stats.binom.pmf(ones, counts, (baseline_rate, candidate_rate)).prod()
        total += chance * np.exp(evidence(Comparison(moments, 0.3)))
    return total


@pytest.mark.parametrize("rate", [0, 0.01, 0.1, 0.5, 0.6])
@pytest.mark.parametrize("side", [HIGHER, LOWER])
def test_a_bet_against_a_true_null_wins_nothing_whatever_the_baselines_rate(rate, side):
    assert (
        expected_wealth(lambda arms: arms.difference(side, BETS, 0.02, 0.05), rate, rate + 0.05) <= 1 + 1e-9
    )
    assert (
        expected_wealth(lambda arms: arms.ratio(side, Bets.of({0.5: 1}), 1.5), rate, rate * 1.5) <= 1 + 1e-9
    )


def test_a_bet_against_a_false_null_wins():
    assert expected_wealth(lambda arms: arms.difference(HIGHER, BETS, 0.02, 0.0), 0.1, 0.3) > 1.5
    assert expected_wealth(lambda arms: arms.difference(LOWER, BETS, 0.02, 0.2), 0.1, 0.1) > 1.1


@pytest.mark.parametrize("side", [HIGHER, LOWER])
def test_a_bet_on_one_samples_level_is_fair(side):
    wealth = [np.exp(level_evidence(binary(20, ones), side, 0.1)) for ones in range(21)]

    assert stats.binom.pmf(range(21), 20, 0.1) @ wealth == pytest.approx(1)


@pytest.mark.parametrize(("side", "other_odds"), [(HIGHER, 0.5), (LOWER, 0.125)])
def test_a_bet_on_odds_is_the_binomial_likelihood_ratio(side, other_odds):
    moments = np.transpose([binary(30, 30), binary(9, 9)])[..., None]
    null, other = stats.binom.logpmf(9, 39, (0.2, other_odds / (1 + other_odds)))

    assert odds_evidence(moments, side, Bets.of({2: 1}), 0.25) == pytest.approx(other - null)


def test_divergence_is_relative_entropy():
    assert divergence(np.array(0.3), 0.1) == pytest.approx(special.rel_entr([0.3, 0.7], [0.1, 0.9]).sum())
