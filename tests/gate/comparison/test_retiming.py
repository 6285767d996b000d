"""Where the requests run out with only latency open, each pair is timed a second time."""

from random import Random

import numpy as np
import pytest

from litecanary import Policy
from litecanary_gate.comparison.assessment import Assessment, PairTable
from litecanary_gate.evaluation import client

OFF = dict.fromkeys(("refusals", "malformed", "cost", "behaviour"), "off")


def share_passed(slower, second):
    """Of 60 comparisons on 2,000 noisy pairs. `second` chooses the second timings."""
    passed = 0
    for seed in range(60):
        random = np.random.default_rng(seed)
        first, new = (
            random.lognormal(0, 0.6, (2000, 1)) * random.lognormal(0, 0.4, (2, 2000, 2)) * (1, slower)
        )
        pairs = PairTable({"latency": first}, np.zeros(2000), retimed=second(first, new))
        passed += Assessment(Policy(), pairs).enforced["latency"].verdict == "PASS"
    return passed / 60


def test_second_timings_settle_more_but_only_if_they_are_news():
    once = share_passed(1, lambda first, new: new[:0])
    assert share_passed(1, lambda first, new: new) > once + 0.1
    assert share_passed(1, lambda first, new: first) == once


def test_second_timings_do_not_pass_a_candidate_at_the_limit():
    assert share_passed(1.15, lambda first, new: new) <= 0.05


@pytest.mark.parametrize(("margin", "rounds"), [(0.2, 2), (0.01, 1)])
def test_requests_are_timed_again_once_and_only_if_that_can_give_a_verdict(desk, monkeypatch, margin, rounds):
    read, random = client._reply, Random(0)
    monkeypatch.setattr(client, "_reply", lambda *given: read(*given[:-1], random.lognormvariate(0, 0.3)))
    desk.write_sums(60)
    policy = {"checks": OFF | {"quality": {"margin": 0.2}, "errors": {"margin": margin}}}
    for _ in range(2):
        (found,) = desk.report(code=3, policy=policy)["candidates"]
        assert (found["pairs"], desk.gateway.calls["support-v2"]) == (60, 60 * rounds)
