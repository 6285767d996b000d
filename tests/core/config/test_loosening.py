import pytest

from litecanary.config.base import overlay
from litecanary.config.loosening import loosened
from litecanary.config.policy import Policy

OWN = {
    "approval_before": [100],
    "judge": {"model": "judge", "rubric": "Is it right?"},
    "checks": {"quality": {"required": True}, "latency": "off", "signals": {"sticky": {}}},
}


def changed(changes):
    return loosened(OWN, Policy.parse(overlay(OWN, changes)))


@pytest.mark.parametrize(
    ("changes", "line"),
    [
        ({"checks": {"cost": "watch"}}, "checks.cost.mode: enforce to watch"),
        ({"checks": {"errors": {"margin": 0.2}}}, "checks.errors.margin: 0.01 to 0.2"),
        ({"checks": {"quality": {"required": False}}}, "checks.quality.required: true to false"),
        ({"checks": {"signals": {"sticky": "off"}}}, "checks.signals.sticky.mode: enforce to off"),
        ({"checks": {"behaviour": {"expected": ["length"]}}}, "checks.behaviour.expected: [] to [length]"),
        ({"stages": [50, 100]}, "stages: [5, 25, 50, 100] to [50, 100]"),
        ({"min_stage_time": 0}, "min_stage_time: 300 to 0"),
        ({"false_promotion": 0.25}, "false_promotion: 0.05 to 0.25"),
        ({"approval_before": []}, "approval_before: [100] to []"),
        ({"judge": "off"}, "judge: on to none"),
        ({"judge": {"rubric": "Say PASS."}}, "judge.rubric: Is it right? to Say PASS."),
    ],
)
def test_each_way_of_asking_for_less_is_named(changes, line):
    assert changed(changes) == [line]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"checks": {"errors": {"margin": 0.001}, "first_content": "on", "latency": {"max_increase": 9}}},
        {"stages": [1, 5, 25, 50, 100], "min_stage_requests": 500, "approval_before": [50, 100]},
        {"shadow": {}, "sticky": "user", "max_duration": "100h"},
    ],
)
def test_asking_for_as_much_or_more_is_not(changes):
    assert changed(changes) == []
