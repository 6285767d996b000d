from pathlib import Path

import pytest
import yaml

from litecanary import Canary, Policy
from litecanary.config.policy import judged_share
from litecanary.errors import InputError

SHIPPED = sorted((Path(__file__).parents[3] / "config" / "policies").glob("*.yaml"))


def test_the_reference_page_shows_the_defaults():
    page = (Path(__file__).parents[3] / "docs" / "policy.md").read_text(encoding="utf-8")
    block = page.split("```yaml\n")[1].split("```")[0]

    assert Policy.parse(yaml.safe_load(block)) == Policy()


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_a_shipped_policy_survives_a_checkpoint(path):
    policy = Policy.parse(yaml.safe_load(path.read_bytes()))

    assert Canary.restore(Canary(policy, 0).checkpoint()).policy == policy != Policy()


def test_durations_and_modes_are_read_as_people_write_them():
    text = """
        min_stage_time: 90s
        max_duration: 7d
        judge: off
        checks: {cost: off, latency: watch, first_content: {}}
    """
    policy = Policy.parse(yaml.safe_load(text))

    assert (policy.min_stage_time, policy.max_duration, policy.judge) == (90, 604_800, None)
    checks = policy.checks
    assert (checks.cost.mode, checks.latency.mode, checks.first_content.mode) == ("off", "watch", "enforce")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stage: [5, 100]", "stage: unknown key"),
        ("stages: [50, 25, 100]", "stages: should be rising"),
        ("stages: [5, 50]", "stages: should be rising"),
        ("stages: [100]", "stages: should be rising"),
        ("checks: {quality: {margin: 2}}", "checks.quality.margin"),
        ("checks: {quality: {margin: .nan}}", "checks.quality.margin"),
        ("checks: {errors: {margin: 2%}}", "margin: should have no % sign: a margin or limit of 2% is 0.02"),
        ("checks: {errors: {margin: off}}", "should be a number, not on or off"),
        ("checks: {signals: {latency: {}}}", "'latency' is the name of a built-in check"),
        ("checks: {signals: {split: {}}}", "'split' is the name of a built-in check"),
        ("checks: {slices: {names: [de, de]}}", "'de' is listed twice"),
        ("checks: {refusals: {patterns: ['(']}}", "is not a regular expression"),
        ("approval_before: [30]", "30 is not one of the stages after the first"),
        ("min_stage_time: 2d", "max_duration: shorter than min_stage_time"),
        ("min_stage_time: soon", "'soon' is not a duration"),
        ("false_promotion: 0", "false_promotion"),
    ],
)
def test_an_impossible_policy_is_refused_by_name(text, cause):
    with pytest.raises(InputError, match=cause):
        Policy.parse(yaml.safe_load(text))


@pytest.mark.parametrize("weight", [0.01, 0.05, 0.25, 0.5, 0.9])
def test_the_judge_scores_the_sample_rate_of_all_answers(weight):
    judged = sum(share * judged_share(0.1, share) for share in (weight, 1 - weight))

    assert judged == pytest.approx(0.1)
