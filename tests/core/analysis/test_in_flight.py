"""Outcomes arrive when requests end, so the newest evidence lacks the slow ones."""

import numpy as np
import pytest

from litecanary import Canary, Outcomes, Policy


def rollout(seed, slowness, errors=0.0, rate=500, seconds=120, **policy):
    """Long answers are slow and expensive, and failures return at once."""
    random, canary = np.random.default_rng(seed), Canary(Policy.parse({"min_stage_time": 0, **policy}), 0)
    flying = np.zeros((5, 0))
    for now in range(2, seconds, 2):
        arm, failed = random.random((2, 2 * rate)) < [[canary.weight], [errors]]
        length = random.lognormal(2, 0.3, 2 * rate)
        latency = length * np.where(arm, slowness, 1) * ~failed
        flying = np.hstack((flying, [now - 2 + np.arange(2 * rate) / rate, arm, failed, latency, length]))
        ended = flying[0] + flying[3]
        order = ended.argsort()
        canary.observe(Outcomes(*flying[:, order[ended[order] <= now]]))
        flying = flying[:, ended > now]
        canary.decide(now)
        if canary.phase != "running":
            break
    return canary


def test_a_candidate_at_the_latency_limit_is_not_flattered_by_arriving_later():
    assert sum(rollout(seed, 1.15).phase == "promoted" for seed in range(8)) <= 1


@pytest.mark.parametrize("seed", range(3))
def test_a_faster_candidate_is_not_found_more_expensive(seed):
    assert rollout(seed, 0.3, rate=1500, seconds=200).phase == "promoted"


@pytest.mark.parametrize("seed", range(3))
def test_a_slower_candidate_is_not_judged_by_the_failures_that_come_first(seed):
    canary = rollout(seed, 4, errors=0.03, rate=200, checks={"latency": "off"})

    assert canary.phase == "running", canary.reason


@pytest.mark.parametrize("seed", range(3))
def test_the_first_failures_at_full_traffic_do_not_break_the_ceiling(seed):
    canary = rollout(seed, 1, errors=0.03, rate=200, seconds=900, stages=[50, 100], min_stage_time=20)

    assert canary.phase == "promoted", canary.reason


@pytest.mark.parametrize("fault", [{"slowness": 1.6}, {"slowness": 3}])
def test_a_slow_candidate_is_still_rolled_back(fault):
    assert "latency" in rollout(0, rate=100, **fault).reason.partition("Rolled back")[2]
