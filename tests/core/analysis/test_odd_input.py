"""Whatever valid input comes, the canary answers in finite numbers. A fault would stop the controller."""

import math

import msgspec
import numpy as np
import pytest

from litecanary import Canary, Feedback, Outcomes, Policy
from litecanary.analysis.observations import Pairs
from litecanary.errors import InputError
from litecanary.models.check_result import CheckResult


def odd_policy(pick):
    margin, increase = {"margin": pick(1e-6, 0.02, 0.5, 0.99)}, {"max_increase": pick(1e-6, 0.2, 1000)}
    mode = {"mode": pick("enforce", "watch")}
    checks = {
        "errors": pick("off", {**margin, **mode, "ceiling": pick(0.01, 1)}),
        "refusals": margin | mode,
        "quality": pick("off", {**margin, **mode, "max_complaint_increase": increase["max_increase"]}),
        "latency": {**increase, **mode, "slack": pick(0, 100), "quantile": pick(0.5, 0.99)},
        "cost": increase | mode,
        "output_length": {**increase, **mode, "max_decrease": margin["margin"]},
        "slices": {"names": pick([], ["a", "b"]), **margin, **mode},
    }
    return Policy.parse(
        {
            "stages": pick([0.1, 100], [50, 99.9, 100], [*range(5, 101, 5)]),
            "min_stage_time": pick(0, 10),
            "min_stage_requests": pick(0, 50),
            "max_duration": pick(300, 1e6),
            "feedback_delay": pick(0, 0, 50),
            "shadow": pick(None, None, None, {}),
            "judge": pick(None, {"model": "judge", "rubric": "Right?"}),
            "checks": checks,
        }
    )


def odd_batches(random, pick, canary, now):
    count = pick(1, 3, 40, 700)
    started = now - pick(0, 0, 10, 1e4, -100) * random.random(count)
    arm = random.random(count) < pick(*[canary.weight] * 8, 0.5, 1)

    def flags(shape=count):
        return random.random(shape) < pick(0, 0, 0, 0.02, 0.5, 1)

    def amounts(shape=count):
        return pick(0, 1, 1, 1e-9, 1e12, math.nan) * random.random(shape) ** pick(0, 1, 8)

    shared = {
        "unit": pick(None, random.integers(0, pick(3, 1000), count)),
        "slice": pick(None, random.choice(["a", "", "c"], count)),
        "weight": pick(None, None, np.full(count, pick(canary.weight, 0.123))),
    }
    measures = ("latency", "cost", "first_content", "output_tokens", "tokens")
    yield Outcomes(started, arm, flags(), refused=flags(), **{name: amounts() for name in measures}, **shared)
    yield Feedback(
        started, arm, pick(flags(), random.random(count)), name=pick(*canary.policy.signals), **shared
    )
    pair = (count, 2)
    yield Pairs(started, flags(pair), flags(pair), pick(None, flags(pair)), amounts(pair), amounts(pair))


def check_odd_rollout(seed):
    random, now = np.random.default_rng(seed), 1.8e9

    def pick(*options):
        return options[random.integers(len(options))]

    canary = Canary(odd_policy(pick), now, labelled=pick(False, True))
    for _ in range(12):
        now += pick(0, 1, 100)
        for batch in odd_batches(random, pick, canary, now):
            canary.observe(batch)
        canary.decide(now)
        if random.random() < 0.1:
            canary.mark_lost(now - pick(1, 1e3), now - pick(0, 1))
        if canary.phase == "held":
            canary.resume(now)
        canary = Canary.restore(canary.checkpoint())
        # JSON has no NaN or infinity, so this fails on any.
        assert (
            msgspec.json.decode(msgspec.json.encode(canary.checks), type=list[CheckResult]) == canary.checks
        )
        assert all(low <= high for low, high in (check.interval for check in canary.checks if check.interval))
        assert "nan" not in canary.reason
        assert 0 <= (canary.time_left(now) or 0) < math.inf
        if not canary.phase.live:
            break


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(30))
def test_odd_policies_and_traffic_give_finite_answers(seed):
    check_odd_rollout(seed)


def test_a_start_time_must_be_a_number():
    with pytest.raises(InputError, match="now should be a time"):
        Canary(Policy(), math.nan)
