from itertools import count

import numpy as np
import pytest

from litecanary.analysis.paired_differences import Differences, PairedTest
from litecanary.models.check_result import Verdict

TEST = PairedTest(0.02)


def verdicts(worse, better, runs=400, pairs=3000):
    random = np.random.default_rng(0)
    draws = random.choice([1, -1, 0], (runs, pairs), p=[worse, better, 1 - worse - better])
    return [TEST.decide(Differences.of(draw)).verdict for draw in draws]


def test_ties_alone_pass_when_the_bets_have_grown_twentyfold():
    def wealth(n):
        return sum((1 + stake * 0.02 / 0.98) ** n for stake in (0.9, 0.6, 0.35, 0.2, 0.1, 0.05)) / 6

    needed = next(n for n in count() if wealth(n) >= 20)
    assert TEST.decide(Differences.of(np.zeros(1000)))[:2] == (Verdict.PASS, needed)
    assert TEST.decide(Differences.of(np.zeros(needed - 1))).verdict is Verdict.INCONCLUSIVE


@pytest.mark.parametrize(("worse", "better"), [(0.02, 0), (0.06, 0.04), (0.31, 0.29)])
def test_a_candidate_at_the_margin_seldom_passes(worse, better):
    assert verdicts(worse, better).count(Verdict.PASS) <= 28  # 5% of 400, and two standard errors


def test_an_equal_candidate_is_seldom_blocked_and_a_bad_one_always():
    assert verdicts(0.05, 0.05).count(Verdict.BLOCK) <= 8
    assert set(verdicts(0.12, 0.04, runs=50)) == {Verdict.BLOCK}


def test_pairs_that_wait_for_a_label_neither_pass_nor_block():
    waiting = Differences.of(np.tile([np.nan, *[0] * 9], 500))
    assert TEST.decide(waiting).verdict is Verdict.INCONCLUSIVE
    low, high = TEST.interval(waiting)
    assert low < -0.1 and high > 0.1


def test_a_long_conversation_is_one_observation():
    assert TEST.decide(Differences.of(np.ones(500), np.zeros(500, int))).verdict is Verdict.INCONCLUSIVE


def test_the_interval_agrees_with_the_verdict():
    random = np.random.default_rng(1)
    for pairs in range(0, 3000, 100):
        differences = Differences.of(random.choice([1, -1, 0], pairs, p=[0.02, 0.02, 0.96]))
        is_within = TEST.interval(differences)[1] <= TEST.margin
        assert is_within == (TEST.decide(differences).verdict is Verdict.PASS)
