"""Errors, latency, cost and length."""

import math

import numpy as np
import pytest

from litecanary import Canary, Outcomes, Policy
from tests.support.canary_traffic import Drive


@pytest.mark.parametrize("rate", [0.05, 1])
def test_a_candidate_with_errors_is_rolled_back_against_a_flawless_baseline(rate):
    canary = Drive().run(count=100, errors=(0, rate))

    assert canary.phase == "rolled_back"
    assert canary.reason.startswith("Rolled back at 5% after ")
    assert canary.requests["candidate"] < 15 / rate


def test_calls_that_fail_at_once_are_errors_and_not_fast_answers():
    drive = Drive(checks={"errors": "off"}, stages=[50, 100])
    arm = drive.chance(2000, 0.5)
    failed = arm & drive.chance(2000, 0.97)

    drive.canary.observe(Outcomes(np.arange(2000.0), arm, failed, latency=np.where(arm, 3 * ~failed, 1)))
    drive.wait(2000)

    assert drive.check("latency").candidate == 3
    assert drive.check("latency").counts["candidate"] <= (arm & ~failed).sum()


@pytest.mark.parametrize("stages", [[5, 100], [25, 100], [50, 100]])
@pytest.mark.parametrize("sticky", [False, True])
def test_a_sudden_break_is_caught_within_50_requests_despite_old_evidence(stages, sticky):
    drive = Drive(stages=stages, min_stage_time="24h")
    columns = {"unit": lambda arm: drive.random.integers(1, 2**62, len(arm))} if sticky else {}
    drive.run(
        10**6, lambda canary: canary.requests["candidate"] >= 10_000, 10_000, errors=(0.01, 0.01), **columns
    )
    before = drive.canary.requests["candidate"]

    canary = drive.run(count=4, errors=(0.01, 1), **columns)

    assert canary.phase == "rolled_back"
    assert canary.requests["candidate"] - before <= 50


def test_a_sudden_break_is_near_a_rollback_before_it_is_proved():
    drive = Drive(stages=[50, 100], min_stage_time="24h").send(20_000, errors=(0.01, 0.01))
    near = [drive.canary.is_near_rollback]

    while drive.canary.phase == "running":
        near.append(drive.send(2, errors=(0.01, 1)).canary.is_near_rollback)

    assert "a sudden break" in drive.canary.reason
    assert (near[0], near[-2], near[-1]) == (False, True, False)


def test_near_a_rollback_a_baselines_answer_is_evaluated_at_once():
    canary = Canary(Policy.parse({"stages": [50, 100]}), 0)
    canary.observe(Outcomes(np.zeros(12), np.arange(12) < 8, np.arange(12) < 8))
    canary.decide(0.1)
    assert canary.is_near_rollback

    for _ in range(20):
        canary.observe(Outcomes([0.1], [False], [False]))
        canary.decide(0.1)

    assert canary.phase == "rolled_back"


def test_a_candidate_whose_failures_only_arrive_later_has_not_broken():
    drive = Drive(stages=[50, 100], min_stage_time="24h").send(2000)
    started, arm = drive.now + np.arange(200) / 10, drive.chance(200, 0.5)

    drive.canary.observe(Outcomes(started[~arm], arm[~arm], np.ones((~arm).sum())))
    drive.now += 20
    drive.send(100, weight=0)
    drive.canary.observe(Outcomes(started[arm], arm[arm], np.ones(arm.sum())))
    drive.wait(1)

    assert drive.canary.phase == "running"


@pytest.mark.parametrize(
    ("columns", "phase"),
    [
        ({"latency": (2, 2), "cost": (0.01, 0.01)}, "promoted"),
        ({"latency": (0, 0), "cost": (0, 0)}, "promoted"),
        ({"latency": (2, 2.2)}, "promoted"),
        ({"latency": (2, 2.4)}, "rolled_back"),
        ({"latency": (0.004, 0.012)}, "promoted"),
        ({"cost": (0.01, 0.0)}, "promoted"),
        ({"cost": (0.01, 0.012)}, "rolled_back"),
        ({"cost": (math.nan, math.nan), "tokens": (500, 500)}, "promoted"),
        ({"cost": (math.nan, math.nan), "tokens": (500, 700)}, "rolled_back"),
        ({"cost": (0, 0), "tokens": (500, 700)}, "rolled_back"),
        ({"refused": (0, 1)}, "rolled_back"),
        ({"first_content": (1, 9), "output_tokens": (100, 900)}, "promoted"),
        ({"latency": (2, math.nan)}, "running"),
        ({"cost": (math.nan, math.nan)}, "running"),
    ],
)
def test_constant_measures_are_judged_against_their_limits(columns, phase):
    assert Drive().run(20_000, count=1000, **columns).phase == phase


@pytest.mark.parametrize(
    ("cost", "version"), [((0.01, math.nan), "candidate"), ((math.nan, 0.01), "baseline")]
)
def test_cost_cannot_pass_when_only_one_version_has_a_price(cost, version):
    canary = Drive().run(6000, cost=cost, tokens=(500, 500))

    assert (canary.phase, canary.stage) == ("running", 0)
    assert f"the {version} has no price: set input_cost_per_token" in canary.reason


def test_rare_calls_at_a_huge_price_bar_promotion():
    drive = Drive(stages=[50, 100], min_stage_time=500)

    canary = drive.run(20_000, cost=lambda arm: np.where(arm & (np.arange(len(arm)) < 1), 500.0, 1.0))

    assert canary.phase == "running"
    assert "very expensive calls" in canary.reason


@pytest.mark.parametrize(
    ("check", "columns", "phase"),
    [
        ("first_content", {"first_content": (1, 2)}, "rolled_back"),
        ("first_content", {"first_content": (1, 1)}, "promoted"),
        ("output_length", {"output_tokens": (100, 200)}, "rolled_back"),
        ("output_length", {"output_tokens": (100, 30)}, "rolled_back"),
        ("output_length", {"output_tokens": (100, 110)}, "promoted"),
    ],
)
def test_optional_guards_act_once_they_are_on(check, columns, phase):
    assert Drive(checks={check: "on"}).run(**columns).phase == phase


def test_a_watched_check_is_reported_and_one_that_is_off_is_not():
    drive = Drive(checks={"latency": "watch", "cost": "off"})

    assert drive.run(latency=(1, 3), cost=(1, 3)).phase == "promoted"
    latency = drive.check("latency")
    assert (latency.verdict, latency.enforced, latency.estimate) == ("BLOCK", False, 2)
    assert "cost" not in [check.name for check in drive.canary.checks]


def test_intervals_hold_the_truth_and_agree_with_the_verdicts():
    drive = Drive(stages=[50, 100], min_stage_time="24h")

    def spread(factor):
        return lambda arm: drive.random.lognormal(0, 0.5, len(arm)) * np.where(arm, factor, 1)

    truth = {"errors": 0.0, "quality": -0.01, "latency": 0.05, "cost": -0.2, "output_length": 0.2}
    columns = {"latency": spread(1.05), "cost": spread(0.8), "output_tokens": spread(1.2)}
    for _ in range(12):
        drive.send(1500, errors=(0.02, 0.02), labels={"quality": (0.8, 0.79)}, **columns)
        for name, value in truth.items():
            check = drive.check(name)
            low, high = check.interval or (-1, math.inf)
            rough = 0.05 if name == "latency" else 0  # turned into seconds through the latest waits
            assert low - rough <= value <= high + rough and low <= check.estimate <= high
            within = low >= check.limit if check.limit < 0 else high <= check.limit + 1e-6
            assert within == (check.verdict == "PASS"), check.line()


def test_equal_versions_pass_on_measured_latencies_with_a_heavy_tail(public_data):
    rows = np.genfromtxt(
        public_data / "traffic" / "llmperf-requests.csv", delimiter=",", names=True, dtype=None
    )
    for endpoint in ("together_13b", "replicate_70b", "anyscale_70b"):
        seconds, drive = rows["latency_s"][rows["endpoint"] == endpoint], Drive()

        canary = drive.run(
            200_000, count=2000, latency=lambda arm, s=seconds, d=drive: d.random.choice(s, len(arm))
        )

        assert canary.phase == "promoted", canary.reason


@pytest.mark.parametrize("factor", [0.7, 1, 1.1])
def test_the_latency_interval_holds_the_truth_and_agrees_with_the_verdict(factor):
    covered = []
    for seed in range(3):
        drive = Drive(seed=seed, stages=[25, 100], min_stage_time="24h")

        def waits(arm, random=drive.random):
            return random.lognormal(1, 0.6, len(arm)) * np.where(arm, factor, 1)

        for _ in range(20):
            (check,) = [c for c in drive.send(1000, latency=waits).canary.checks if c.name == "latency"]
            if check.interval:
                covered.append(check.interval[0] <= factor - 1 <= check.interval[1])
                assert (check.verdict == "PASS") == (check.interval[1] <= check.limit)

    assert len(covered) > 50
    assert np.mean(covered) >= 0.9
