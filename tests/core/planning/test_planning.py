import json
import re
import time
from pathlib import Path

import pytest
import yaml

from litecanary import Policy
from litecanary.planning import thin_traffic_warning
from litecanary.planning.simulation import summarise
from litecanary.planning.trials import Trials
from tests.support.cli_process import litecanary

LOW_TRAFFIC = Path(__file__).parents[3] / "config" / "policies" / "low-traffic.yaml"
DAY = 86_400


def equal_candidates(policy, request_rate, label_rate, rollouts):
    trials = Trials.of(policy, request_rate, label_rate, 0.8)
    return summarise([trials.rollout(trials.candidates[0], [seed]) for seed in range(rollouts)])


def test_ample_traffic_needs_no_warning():
    assert thin_traffic_warning(Policy(), 10, 10) is None
    assert thin_traffic_warning(Policy(), 1, 0) is None


@pytest.mark.parametrize(
    ("policy", "rates", "said"),
    [
        ({}, (0, 0), "With no traffic"),
        ({}, (100 / DAY, 0), "min_stage_requests alone"),
        ({}, (1 / 60, 1 / 60), "too thin to verify a quality margin of 2 points within max_duration (72h)"),
        ({}, (1000 / DAY, 0), "and a latency limit of +"),
        ({"checks": {"quality": {"required": True}}}, (10, 0), "required, but there are no labels"),
        ({"judge": {"model": "j", "rubric": "Right?", "sample_rate": 0.01}}, (1, 0), "a judge margin"),
    ],
)
def test_thin_traffic_is_named(policy, rates, said):
    assert said in thin_traffic_warning(Policy.parse(policy), *rates)


def test_the_margin_that_the_warning_offers_can_be_verified_and_the_default_cannot():
    rates = (20_000 / DAY, 2_000 / DAY)
    offered = re.search(r"could verify a quality margin of ([\d.]+)", thin_traffic_warning(Policy(), *rates))
    wider = Policy.parse({"checks": {"quality": {"margin": float(offered[1]) / 100}}})

    assert thin_traffic_warning(wider, *rates) is None
    assert equal_candidates(wider, *rates, 20).promoted >= 0.7
    assert equal_candidates(Policy(), *rates, 20).undecided >= 0.7


def test_the_low_traffic_policy_suits_2000_requests_a_day():
    policy, rates = Policy.parse(yaml.safe_load(LOW_TRAFFIC.read_bytes())), (2_000 / DAY, 200 / DAY)

    assert thin_traffic_warning(policy, *rates) is None
    assert equal_candidates(policy, *rates, 20).promoted >= 0.8


def test_on_busy_traffic_the_stages_time_decides():
    summary = equal_candidates(Policy(), 10_000, 10_000, 2)

    assert summary.seconds == pytest.approx(4 * 300, rel=0.01)
    assert summary.exposure == pytest.approx(10_000 * 300 * (0.05 + 0.25 + 0.5 + 1), rel=0.01)


def test_plan_needs_no_redis_without_an_alias(monkeypatch):
    monkeypatch.setenv("LITECANARY_REDIS_URL", "redis://127.0.0.1:1")

    said = litecanary("plan", "--requests", "2,000/day", "--labels", "10%", "--rollouts", 2)

    assert "2,000 requests and 200 labels a day" in said
    assert re.search(r"equal +0% +0% +100% +72h", said)
    assert "It could verify a quality margin of" in said


def test_plan_shows_what_stops_a_candidate_that_has_no_labels():
    said = litecanary("plan", "--requests", "10/s", "--rollouts", 1)
    unread = '{"checks": {"malformed": "watch", "behaviour": "off"}}'

    assert "If 10% of the answers are malformed: 100% rolled back" in said
    assert "If 20% of the answers change: 100% held" in said
    assert "of the answers" not in litecanary(
        "plan", "--requests", "10/s", "--rollouts", 1, "--policy", unread
    )


def test_plan_reads_an_aliass_policy_and_traffic(real_harness):
    real_harness.apply(aliases={"support": {"policy": {"checks": {"errors": {"margin": 0.05}}}}})
    real_harness.start()
    real_harness.serve(100)
    rate, _ = real_harness.state().traffic.rates(time.time())

    report = json.loads(litecanary("plan", "support", "--json", "--rollouts", 1))

    assert (report["measure"], report["margin"], report["labels_per_day"]) == ("errors", 0.05, 0)
    assert 0 < report["requests_per_day"] <= rate * DAY
    assert [row["rolled_back"] for row in report["gaps"] if row["gap"] in (0, 0.2)] == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name an alias, or give a request rate"),
        (["--requests", "2000"], "'2000' is not a rate"),
        (["--requests", "1/s", "--labels", "2/s"], "should not be more than the requests"),
        (["--requests", "1/s", "--policy", '{"stages": [5]}'], "stages: should be rising"),
    ],
)
def test_plan_refuses_bad_input_with_the_cause(arguments, cause):
    assert cause in litecanary("plan", *arguments, code=2)


@pytest.mark.parametrize(("requests", "enough"), [("2000/day", False), ("10/s", True)])
def test_the_last_sentence_of_a_plan_follows_from_its_table(requests, enough):
    said = litecanary("plan", "--requests", requests, "--rollouts", 3)

    promoted = int(re.search(r"equal +(\d+)%", said)[1])
    assert (promoted >= 80) == ("This traffic can verify" in said) == enough
    assert enough or re.search(r"were held. Most waited for these checks: [^.]*errors", said)


@pytest.mark.parametrize("name", ["errors", "cost"])
def test_start_warns_where_most_equal_candidates_would_be_held(name):
    others = {
        check: "off" for check in ("errors", "malformed", "behaviour", "latency", "cost") if check != name
    }
    policy, rate = Policy.parse({"checks": others}), {"errors": 1_900, "cost": 1_200}[name] / DAY

    assert equal_candidates(policy, rate, 0, 10).promoted <= 0.5
    assert f" {name} " in thin_traffic_warning(policy, rate, 0)
